function panelFaults(contentSelector) {
  const panel = document.querySelector("#awars-panel");
  const content = document.querySelector(contentSelector);
  const links = [...panel.querySelectorAll("a")];
  const faults = [];
  const expect = (holds, fault) => holds || faults.push(fault);

  const contentTop = () => content.getBoundingClientRect().top - content.scrollTop;
  // The boxes of the content's text and pictures, measured from its own top.
  const pieces = () => {
    const walker = document.createTreeWalker(content, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT);
    const boxes = [];
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (panel.contains(node) || !(node.data?.trim() || node.tagName === "IMG")) continue;
      const range = document.createRange();
      range.selectNode(node);
      const { left, width, bottom } = range.getBoundingClientRect();
      if (width) boxes.push([left, width, bottom - contentTop()].map(Math.round));
    }
    return boxes;
  };
  const column = content.getBoundingClientRect();
  const inner = panel.querySelector("div").getBoundingClientRect();
  const gap = inner.top - contentTop() - Math.max(...pieces().map(([, , bottom]) => bottom));
  expect(gap >= 0 && gap <= 120, `it starts ${gap} px after the text`);
  expect(inner.left >= column.left - 1 && inner.right <= column.right + 1, "it is outside the text's column");
  expect(inner.width >= Math.min(column.width * 0.75, 600), `it is ${inner.width} px wide`);

  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  const luminance = (colours) => {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const text = getComputedStyle(panel.parentElement);
  for (const link of links) {
    link.scrollIntoView({ block: "center", behavior: "instant" });
    const { left, top, width, height } = link.getBoundingClientRect();
    expect(document.elementFromPoint(left + width / 2, top + height / 2) === link, `${link.text} cannot be clicked`);
    const style = getComputedStyle(link);
    expect(style.fontFamily === text.fontFamily && style.direction === text.direction, "its type is not the text's");
    const backgrounds = [];
    for (let outer = link; outer; outer = outer.parentElement) backgrounds.unshift(getComputedStyle(outer).backgroundColor);
    const ratio = luminance([style.color]) / luminance(["#fff", ...backgrounds]);
    // The links have the site's own colour, which on some sites is no darker than this.
    expect(Math.max(ratio, 1 / ratio) >= 3, `${link.text} has a contrast of ${ratio}`);
  }

  const layout = () => JSON.stringify([pieces(), document.documentElement.scrollWidth]);
  const withPanel = layout();
  panel.style.setProperty("display", "none", "important");
  expect(layout() === withPanel, "it moves or narrows the text");
  panel.style.removeProperty("display");
  return faults;
}
