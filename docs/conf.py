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
html_theme_options = {"page_width": "1100px", "description": "Fuse omics kernels in scikit-learn"}
