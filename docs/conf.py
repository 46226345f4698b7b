"""Sphinx settings for the manual."""

import skts

project = "skts"
release = skts.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 2
autodoc_typehints = "none"
default_role = "code"
napoleon_use_ivar = True
