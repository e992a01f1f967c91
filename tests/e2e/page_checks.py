"""What must hold of any report in a browser, whatever its records."""
import re

# Each text or box that leaves its card or its cell, and each pair of an axis's labels that touch.
CUT_OFF = """
const faults = [], name = each => each.outerHTML.slice(0, 120);
document.querySelectorAll("details").forEach(each => each.open = true);
for (const each of document.querySelectorAll("section *")) {
    if (!each.checkVisibility() || each.closest("svg"))
        continue;
    const frame = (each.parentElement.closest(".track, td, th, section")).getBoundingClientRect();
    const own = (each.closest("td, th") ?? each.closest("section")).getBoundingClientRect();
    const leaves = (box, from) =>
        box.width && (box.left < from.left - 1 || box.right > from.right + 1.5);
    const range = document.createRange();
    if (leaves(each.getBoundingClientRect(), frame))
        faults.push(name(each));
    for (const text of [...each.childNodes].filter(node => node.data?.trim())) {
        range.selectNode(text);
        if (leaves(range.getBoundingClientRect(), own))
            faults.push(name(each));
    }
    if (getComputedStyle(each).overflowX != "visible" && each.scrollWidth > each.clientWidth + 2)
        faults.push("scrolls: " + name(each));
    if (each.matches(".times span + span") && each.getBoundingClientRect().left <
        each.previousElementSibling.getBoundingClientRect().right + 2)
        faults.push("touches: " + name(each));
}
[document.documentElement.scrollWidth, faults.slice(0, 10)]
"""

# The lowest contrast of any text with what is behind it, as WCAG defines that, and the text.
LEAST_CONTRAST = """
const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(each => each / 255).map(
        each => each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const behind = each => getComputedStyle(each).backgroundColor.startsWith("rgba") ?
    behind(each.parentElement) : getComputedStyle(each).backgroundColor;
[...document.querySelectorAll("body *")]
    .filter(each => each.checkVisibility() && [...each.childNodes].some(node => node.data?.trim()))
    .map(each => [light(getComputedStyle(each).color) / light(behind(each)), each.innerText])
    .map(([ratio, text]) => [Math.max(ratio, 1 / ratio), text])
    .sort((a, b) => a[0] - b[0])[0]
"""

A4_WIDTH_PX = 703  # less the page's margins
A4_MARGINS_PT = 33, 562.5


def assert_fits(browser, page):
    for width, named in (360, {"touch": True}), (390, {"touch": True}), (700, {}), (1200, {}), (
            A4_WIDTH_PX, {"media": "print"}):
        browser.open(page, width, **named)
        assert browser.ask(CUT_OFF) == [width, []], named


def assert_legible(browser, page):
    for dark in False, True:
        browser.open(page, dark=dark)
        ratio, text = browser.ask(LEAST_CONTRAST)
        assert ratio >= 4.5, (dark, text)


def printed_text(rig, browser, page):
    """Prints the page from a dark screen, and checks that every word is within the margins."""
    pdf = page.with_suffix(".pdf")
    browser.open(page, dark=True)
    browser.save_a4(pdf)
    boxes = re.findall(r'<word xMin="([-\d.]+)" \S+ xMax="([-\d.]+)"',
                       rig.run("pdftotext", "-bbox", pdf, "-").stdout)
    assert A4_MARGINS_PT[0] <= min(float(left) for left, _ in boxes)
    assert max(float(right) for _, right in boxes) <= A4_MARGINS_PT[1]
    return " ".join(rig.run("pdftotext", "-layout", pdf, "-").stdout.split())
