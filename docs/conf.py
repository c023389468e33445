"""Sphinx settings."""

from kernel_mix import __version__

project = "kernel_mix"
author = "the kernel_mix developers"
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build", "results"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
html_show_copyright = False
html_theme_options = {"page_width": "1100px", "description": "Fuse omics kernels in scikit-learn"}


def hide_plumbing(app, what, name, member, skip, options):
    """Leave out scikit-learn's generated setters, and the steps that only the bank calls."""
    internal = {"measure", "finish", "prepare", "prepare_pair", "pairwise", "fit_rows", "apply"}
    internal |= {
        "fit_pairwise",
        "learn",
        "rate",
        "bandwidth_from_median",
        "input_kind",
        "operation",
    }
    return True if name.endswith("_request") or name in internal else None


def setup(app):
    app.connect("autodoc-skip-member", hide_plumbing)
