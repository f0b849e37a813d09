"""Runs CDKTF for one site."""

from pathlib import Path

from constructs_lib.bindings import App
from hpcctl.files import write_atomically
from hpcctl.site.model import Site
from hpcctl.terraform.paths import CONFIG, Paths
from stacks.site import SiteStack


def synthesize(site: Site, outdir: Path, local_state: str | None = None) -> None:
    outdir.mkdir(parents=True, exist_ok=True)
    app = App(outdir=str(outdir), stack_traces=False)
    SiteStack(app, site, local_state=local_state)
    app.synth()


def publish(site: Site, paths: Paths) -> Path:
    """Put the site's code in its stack folder in one step, and leave the rest of it alone."""
    draft = paths.scratch / "synth"
    synthesize(site, draft)
    paths.stack.mkdir(parents=True, exist_ok=True)
    for target in (paths.stack / CONFIG, paths.outdir / "manifest.json"):
        write_atomically(target, (draft / target.relative_to(paths.outdir)).read_bytes(), 0o644)
    return paths.stack / CONFIG
