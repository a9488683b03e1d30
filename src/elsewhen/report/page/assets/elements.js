// Building elements. Strings only ever become text nodes, so nothing from a world can be markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function classes(flags) {
  return Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// The first index below `length` that passes a test which, once passed, stays passed.
function firstWhere(length, test) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// Call back when an element first has a width, and whenever that changes.
function onWidth(element, callback) {
  let width = 0;
  new ResizeObserver(() =>
    requestAnimationFrame(() => {
      if (element.clientWidth && element.clientWidth !== width) {
        width = element.clientWidth;
        callback();
      }
    }),
  ).observe(element);
}
