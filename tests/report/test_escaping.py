"""Names stay text in the page, as far as that shows without a browser."""

from html.parser import HTMLParser

from tests.report.names import CLASSES, GENE, TARGET, VIEWS


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.text = set(), ""

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_no_name_becomes_markup(odd):
    page = Page()
    page.feed((odd.folder / "report.html").read_text(encoding="utf-8"))
    assert not {"script", "blink", "marquee", "u"} & page.tags
    for name in (*VIEWS, TARGET, *CLASSES, GENE):
        assert name in page.text
