"""HTML builders. Every string is escaped unless it is an instance of `Html`."""

from base64 import b64encode
from html import escape

from thetalink._plotting.layout.text import escape_unprintable

_STYLESHEET = """
:root { --text: #2b3038; --muted: #666c75; --border: #e4e6ea; --panel: #f6f7f9; --link: #0072b2 }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 48px 24px; max-width: 1000px; color: var(--text); background: #fff;
  font: 15px/1.55 system-ui, -apple-system, "Segoe UI", sans-serif; overflow-wrap: break-word }
h1 { font-size: 30px; line-height: 1.2; letter-spacing: -.01em; margin: 0 0 10px }
h2 { font-size: 20px; margin: 44px 0 12px; padding-top: 16px; border-top: 1px solid var(--border) }
p { margin: 6px 0 }
header p, section > p, .scroll p, footer, small, dt, summary { color: var(--muted) }
section > p, .scroll p, footer, small { font-size: 13px }
nav { display: flex; flex-wrap: wrap; gap: 4px 22px; margin-top: 20px }
a { color: var(--link); text-decoration: none }
a:hover { text-decoration: underline }
dl { display: flex; flex-wrap: wrap; gap: 12px 36px; margin: 16px 0 }
dt { font-size: 13px }
dd { margin: 0 }
header dl { background: var(--panel); border-radius: 8px; padding: 16px 22px; margin: 22px 0 12px }
header dd { font-size: 21px; font-weight: 600 }
aside { margin: 12px 0; padding: 10px 16px; border-left: 3px solid #b4b8be;
  background: var(--panel) }
aside.warning { border-color: #e69f00; background: #fff8e8 }
img { display: block; max-width: 100%; margin: 0 0 12px -10px }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; margin-bottom: 10px; font-size: 13.5px;
  font-variant-numeric: tabular-nums }
th, td { padding: 6px 14px 6px 0; text-align: left; vertical-align: baseline;
  border-bottom: 1px solid var(--border) }
th.number + th:not(.number), td.number + td:not(.number) { padding-left: 12px }
th { font-weight: 600; border-color: var(--muted); vertical-align: bottom }
.number { text-align: right }
td.number, .feature { white-space: nowrap }
.swatch { display: inline-block; width: 11px; height: 11px; margin-right: 8px; border-radius: 3px }
.feature { margin-right: 10px }
summary { cursor: pointer; white-space: nowrap }
details[open] { min-width: 220px }
footer { margin-top: 48px }
@media print { nav { display: none } img, tr { break-inside: avoid } h2 { break-after: avoid }
  * { print-color-adjust: exact } }
"""
_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_VOID_ELEMENTS = ("img", "meta")


class Html(str):
    """A string of markup, which is inserted without escaping."""

    __slots__ = ()


class Document(str):
    """A complete HTML page, which has a short `repr` and which a notebook shows in an iframe."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<HTML page of {len(self):,} characters>"

    def _repr_html_(self) -> str:
        # Without a base URL, fragment links would resolve against the notebook's URL.
        page = self.replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width:100%; height:640px; border:0"
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{escape(page)}"></iframe>'


def render_tag(name: str, *children: str, **attributes: str) -> Html:
    """A trailing underscore is removed from attribute names, as in `class_`."""
    pairs = "".join(f' {key.rstrip("_")}="{_escape_text(x)}"' for key, x in attributes.items())
    if name in _VOID_ELEMENTS:
        return Html(f"<{name}{pairs}>")
    return Html(f"<{name}{pairs}>{''.join(map(_escape_text, children))}</{name}>")


def _escape_text(text: str) -> str:
    return text if isinstance(text, Html) else escape(escape_unprintable(text))


def render_definition_list(definitions: dict[str, str]) -> Html:
    entries = (
        render_tag("div", render_tag("dt", term), render_tag("dd", text))
        for term, text in definitions.items()
    )
    return render_tag("dl", *entries)


def render_table(columns: dict[str, list[str]], numeric_columns: set[str]) -> Html:
    attributes = [{"class_": "number"} if name in numeric_columns else {} for name in columns]

    def render_row(cell_tag: str, texts: tuple[str, ...]) -> Html:
        cells = zip(texts, attributes, strict=True)
        return render_tag("tr", *(render_tag(cell_tag, text, **extra) for text, extra in cells))

    head = render_tag("thead", render_row("th", tuple(columns)))
    rows = (render_row("td", texts) for texts in zip(*columns.values(), strict=True))
    return render_tag("div", render_tag("table", head, render_tag("tbody", *rows)), class_="scroll")


def render_image(svg: bytes, alt_text: str) -> Html:
    url = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return render_tag("img", src=url, alt=alt_text)


def render_document(
    title: str, introduction: list[Html], sections: dict[str, list[Html]], footer: str
) -> Document:
    anchors = {heading: heading.lower().replace(" ", "-") for heading in sections}
    policy = {"http-equiv": "Content-Security-Policy", "content": _CONTENT_SECURITY_POLICY}
    head = render_tag(
        "head",
        render_tag("meta", charset="utf-8"),
        render_tag("meta", **policy),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        render_tag("title", title),
        render_tag("style", Html(_STYLESHEET)),
    )
    links = (render_tag("a", heading, href=f"#{anchor}") for heading, anchor in anchors.items())
    section_tags = (
        render_tag("section", render_tag("h2", heading), *content, id=anchors[heading])
        for heading, content in sections.items()
    )
    body = render_tag(
        "body",
        render_tag("header", render_tag("h1", title), *introduction, render_tag("nav", *links)),
        render_tag("main", *section_tags),
        render_tag("footer", footer),
    )
    return Document(f"<!DOCTYPE html>\n{render_tag('html', head, body, lang='en')}\n")
