"""Where a site's files are. All of them lie beside the site file."""

from dataclasses import dataclass
from pathlib import Path

CONFIG = "cdk.tf.json"
PROVIDER_LOCK = ".terraform.lock.hcl"


def local_state_from_stack(name: str) -> str:
    """Relative, so that the generated code is the same in any folder."""
    return f"../../../.hpcctl/{name}.tfstate"


@dataclass(frozen=True)
class Paths:
    site_file: Path
    name: str

    @property
    def root(self) -> Path:
        return self.site_file.absolute().parent

    @property
    def outdir(self) -> Path:
        return self.root / "cdktf.out"

    @property
    def stack(self) -> Path:
        return self.outdir / "stacks" / self.name

    @property
    def private(self) -> Path:
        return self.root / ".hpcctl"

    @property
    def local_state(self) -> Path:
        return self.private / f"{self.name}.tfstate"

    @property
    def record(self) -> Path:
        return self.private / f"{self.name}.json"

    @property
    def lock(self) -> Path:
        return self.private / f"{self.name}.lock"

    @property
    def backups(self) -> Path:
        return self.private / "backups" / self.name

    @property
    def scratch(self) -> Path:
        """Its children are as deep as `stack`, so relative paths mean the same in both."""
        return self.private / f"{self.name}.scratch"

    @property
    def provider_lock(self) -> Path:
        """The copy to commit: the one in `stack` goes when `cdktf.out` does."""
        return self.root / f"{self.name}.lock.hcl"

    def make_private(self) -> None:
        self.private.mkdir(mode=0o700, exist_ok=True)
        self.private.chmod(0o700)
        ignore = self.private / ".gitignore"
        if not ignore.exists():
            ignore.write_text("*\n")
