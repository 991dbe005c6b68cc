"""The site that `make docs` builds. Its source folder is the repository, so links work there and here."""

import re

project = "sfumato"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*", "datasets/README.md", "report/README.md"]
html_theme, html_title, html_show_copyright = "furo", "sfumato", False
html_theme_options = {"light_css_variables": {"code-font-size": "66%"}}  # fits 110 columns
myst_heading_anchors = 3
smartquotes = False
default_role = "literal"
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "set_fit_request, set_score_request",
}
autodoc_typehints = "none"


def complete(app, page, source):
    """The README's table of pages becomes the menu, and a line that links to code shows that code."""
    if page == root_doc:
        pages = re.findall(r"^\| \[(.+?)\]\((.+?)\)", source[0], re.MULTILINE)
        menu = "".join(f"{title} <{path}>\n" for title, path in pages)
        source[0] += (
            f"\n```{{toctree}}\n:hidden:\n{menu}Results <report/README>\nData credits <datasets/README>\n```"
        )
    shown = r"\g<0>\n\n```{literalinclude} \2\n:pyobject: \1\n:lineno-match:\n:dedent:\n```"
    source[0] = re.sub(r"(?m)^Code: \[`(.+)`\]\((.+)\)$", shown, source[0])


def setup(app):
    app.connect("source-read", complete)
