"""Reads an HTML page as a tree, without a browser."""

from html.parser import HTMLParser


class Element:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def find(self, tag=None, **attributes):
        """The elements within this one that have the tag, and each word among those of that attribute."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                has = all(
                    word in child.attributes.get(name.rstrip("_"), "").split()
                    for name, word in attributes.items()
                )
                found += [child] * (tag in (None, child.tag) and has) + child.find(tag, **attributes)
        return found

    def texts(self, tag):
        return [each.text for each in self.find(tag)]

    @property
    def text(self):
        pieces = (each if isinstance(each, str) else each.text for each in self.children)
        return "" if self.tag in ("script", "style") else " ".join(" ".join(pieces).split())

    def section(self, name):
        (found,) = self.find("section", id=name)
        return found

    def facts(self):
        return dict(zip(self.texts("dt"), self.texts("dd"), strict=True))

    def rows(self):
        return [row.texts("td") for row in self.find("tr") if row.find("td")]

    def links(self):
        return [each.attributes["href"] for each in self.find("a")]

    def tips(self):
        """The values that the charts' points show, for each chart."""
        plots = self.find(class_="plot")
        return [
            [line.split(" ", 4)[4] for line in plot.attributes["data-points"].splitlines()] for plot in plots
        ]


class Reader(HTMLParser):
    """It insists that every element is closed, and in order."""

    def __init__(self):
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag, attributes):
        self.open[-1].children.append(
            element := Element(tag, [(name, value or "") for name, value in attributes])
        )
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag, tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_page(text):
    reader = Reader()
    reader.feed(text)
    (page,) = reader.open
    return page
