"use strict";
const $ = (selector) => document.querySelector(selector);
const profile = JSON.parse($("#data").textContent);
const COLOURS = ["#4269d0", "#ef8a17", "#3ca951", "#e0455c", "#a463f2", "#2bb5b8", "#9c6b4e"];

// Strings among the children become text, so no name is ever read as markup.
function add(parent, tag, attributes = {}, ...children) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return parent.appendChild(element);
}

function showKernel(row) {
  const code = profile.code[row.name] ?? {};
  $("dialog h2").textContent = row.name;
  $("#schedule").textContent = `schedule<${row.schedules[0]}>`;
  $("#nodes").textContent = row.nodes.join("\n");
  $("#ir").textContent = code.ir;
  $("#opencl").textContent = code.opencl;
  $("dialog").showModal();
}

const fixed = (digits) => (number) => number.toFixed(digits);
const percent = (digits) => (number) => `${(100 * number).toFixed(digits)}%`;
const kinds = (schedules) => [...new Set(schedules.map((each) => each.split(",")[0]))].join(", ");
const COLUMNS = [
  ["name", "Name", String],
  ["calls", "Calls", String],
  ["ms", "ms", fixed(3)],
  ["share", "Share", percent(1)],
  ["gflops", "GFLOP/s", fixed(1)],
  ["gb_per_s", "GB/s", fixed(1)],
  ["of_ceiling", "Of ceiling", percent(0)],
  ["schedules", "Schedule", kinds],
  ["nodes", "Source nodes", (nodes) => nodes.join(", ")],
];

function drawTable(table, rows, open, key = "ms", sign = -1) {
  const isNumber = (name) => typeof rows[0][name] === "number";
  const compare = (a, b) => (isNumber(key) ? a - b : String(a).localeCompare(String(b)));
  table.replaceChildren();
  const head = add(add(table, "thead"), "tr");
  for (const [name, title] of COLUMNS) {
    const cell = add(head, "th", { class: isNumber(name) ? "number" : "" });
    if (name === key) cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const next = name === key ? -sign : isNumber(name) ? -1 : 1;
    add(cell, "button", {}, title).onclick = () => drawTable(table, rows, open, name, next);
  }
  const body = add(table, "tbody");
  for (const row of [...rows].sort((a, b) => sign * compare(a[key], b[key]))) {
    const line = add(body, "tr");
    for (const [name, , spell] of COLUMNS) {
      const cell = add(line, "td", { class: isNumber(name) ? "number" : "" });
      if (open && name === "name") add(cell, "button", {}, row.name).onclick = () => open(row);
      else cell.append(spell(row[name]));
    }
  }
}

// A logarithmic axis over whole decades. Zero stands at its start.
function axis(values, from, to) {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const low = Math.floor(Math.min(...powers) - 0.1);
  const high = Math.ceil(Math.max(...powers) + 0.1);
  const at = (value) => from + ((to - from) * Math.max(Math.log10(value) - low, 0)) / (high - low);
  const ticks = Array.from({ length: high - low + 1 }, (_, step) => Number(`1e${low + step}`));
  return Object.assign(at, { ticks });
}

function drawRoofline(svg) {
  const [left, right, top, bottom] = [70, 760, 20, 350];
  const [peak, bandwidth] = [Math.max(...Object.values(profile.unit_gflops)), profile.ceilings.gb_per_s];
  const intensity = (row) => row.gflops / (row.gb_per_s || 1);
  const x = axis([...profile.kernels.map(intensity), peak / bandwidth], left, right);
  const rates = profile.kernels.map((row) => row.gflops);
  const y = axis([...rates, peak, bandwidth * x.ticks[0]], bottom, top);
  const label = (x, y, anchor, text) => add(svg, "text", { x, y, "text-anchor": anchor }, text);
  for (const tick of x.ticks) {
    add(svg, "line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom });
    label(x(tick), bottom + 18, "middle", String(tick));
  }
  for (const tick of y.ticks) {
    add(svg, "line", { x1: left, x2: right, y1: y(tick), y2: y(tick) });
    label(left - 8, y(tick) + 4, "end", String(tick));
  }
  label((left + right) / 2, bottom + 42, "middle", "operations for each byte");
  label(-(top + bottom) / 2, 14, "middle", "GFLOP/s").setAttribute("transform", "rotate(-90)");
  const corners = [x.ticks[0], peak / bandwidth, x.ticks.at(-1)];
  const points = corners.map((at) => [x(at), y(Math.min(peak, at * bandwidth))]);
  add(svg, "polyline", { points: points.join(" ") });

  const names = profile.kinds.map((row) => row.name);
  const colour = (kind) => COLOURS[names.indexOf(kind)] ?? "grey";
  names.forEach((kind, line) => {
    add(svg, "circle", { cx: right + 25, cy: top + 10 + 22 * line, r: 6, fill: colour(kind) });
    label(right + 38, top + 14 + 22 * line, "start", kind);
  });
  for (const row of profile.kernels) {
    const place = { cx: x(intensity(row)), cy: y(row.gflops), r: Math.max(3, 40 * row.share ** 0.5) };
    const circle = add(svg, "circle", { ...place, class: "kernel", fill: colour(row.kind) });
    add(circle, "title", {}, `${row.name}: ${row.ms.toFixed(3)} ms`);
    circle.onclick = () => showKernel(row);
  }
}

document.title = $("h1").textContent = `Profile of ${profile.model}`;
for (const [title, fact] of Object.entries(profile.headlines)) {
  add($("#headlines"), "dt", {}, title);
  add($("#headlines"), "dd", {}, fact);
}
if (profile.kernels.length) {
  drawRoofline($("#roofline"));
  for (const line of profile.lost) add($("#losses"), "li", {}, line);
  drawTable($("#kinds"), profile.kinds);
  drawTable($("#kernels"), profile.kernels, showKernel);
} else {
  $("main").hidden = true;
}
