"""One page that needs no other file and no network."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from sfumato.report.document import Report, Table


def page(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("sfumato.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.filters["data_url"] = lambda path: (
        f"data:image/png;base64,{b64encode(report.files[path]).decode()}"
    )
    return environment.get_template("page.html").render(report=report)
