"""Runs CDKTF for one site."""

from pathlib import Path

from constructs_lib.bindings import App
from hpcctl.site.model import Site
from stacks.site import SiteStack


def synthesize(site: Site, outdir: Path) -> None:
    # hpcctl reads the JSON, so SYNTH_HCL_OUTPUT must not reach CDKTF from here.
    app = App(outdir=str(outdir), stack_traces=False, hcl_output=False)
    SiteStack(app, site)
    app.synth()
