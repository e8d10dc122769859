// Draws what webpage.py has computed. Names reach the page only through textContent and asText.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const views = [...report.panels, ...(report.across ? [report.across] : [])];
const MOST_SHOWN = 21;
const MAX_CONFIGURATION_COLUMNS = 8;
const [PREDICTED, REALISED] = ["eval/predicted_return", "eval/discounted_return"];
const FIRST_DIAGNOSTICS = ["train/loss", PREDICTED, "train/entropy", "train/value_error"];

// Plotly reads tags and entities in any label.
const asText = (text) =>
  String(text).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const wrapped = (text) =>
  text.match(/\S.{0,44}(?=\s|$)|\S+/g).map(asText).join("<br>");
const titleOf = (name) => report.titles[name] ?? name.replace("train/", "").replaceAll("_", " ");

function element(tag, text = "", ...children) {
  const made = document.createElement(tag);
  made.textContent = text;
  made.append(...children);
  return made;
}

function look(label) {
  const place = report.labels.indexOf(label);
  const lap = Math.floor(place / report.colours.length);
  return { color: report.colours[place % report.colours.length], dash: ["solid", "dash", "dot"][lap % 3] };
}

function plot(target, traces, xaxis, yaxis, more = {}) {
  const axis = ({ title = "", ...rest }) =>
    ({ title: { text: asText(title) }, automargin: true, zeroline: false, ...rest });
  const layout = {
    height: 330, margin: { t: 25, r: 15, b: 45, l: 55 }, hovermode: "closest", showlegend: false,
    hoverlabel: { namelength: -1 }, xaxis: axis(xaxis), yaxis: axis(yaxis), ...more,
  };
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
  Plotly.newPlot(target, traces, layout, config);
}

function band(label, curve, line = look(label), shaded = true) {
  const shared = { legendgroup: label, name: wrapped(label), mode: "lines" };
  const middle = { ...shared, x: curve.x, y: curve.y, line };
  if (!curve.low || !shaded) return [middle];
  const area = {
    ...shared, x: [...curve.x, ...curve.x.toReversed()], y: [...curve.high, ...curve.low.toReversed()],
    fill: "toself", fillcolor: `${line.color}26`, line: { width: 0 }, showlegend: false, hoverinfo: "skip",
  };
  return [area, middle];
}

const errorBars = (scores, color) => ({
  array: scores.map(([middle, , high]) => (high ?? middle) - middle),
  arrayminus: scores.map(([middle, low]) => middle - (low ?? middle)),
  color, width: 0,
});

function drawTable(id, { columns, rows } = { columns: [], rows: [] }, keep = () => true) {
  const body = element("tbody");
  const kept = rows.filter(keep);
  const fill = () => body.replaceChildren(...kept.map((row) => element("tr", "", ...row.map((cell, at) => {
    const made = element("td", Array.isArray(cell) ? cell[0] : cell);
    made.className = Array.isArray(cell) ? "number" : columns[at].replaceAll(" ", "-");
    return made;
  }))));
  const heads = columns.map((name, at) => {
    const head = element("th", "", element("button", name));
    head.className = Array.isArray(rows[0][at]) ? "number" : "";
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      kept.sort(({ [at]: a }, { [at]: b }) => Array.isArray(a)
        ? (a[1] === null) - (b[1] === null) || sign * (a[1] - b[1])
        : sign * a.localeCompare(b, "en", { numeric: true }));
      fill();
    };
    return head;
  });
  fill();
  byId(id).replaceChildren(element("table", "", element("thead", "", element("tr", "", ...heads)), body));
}

// A few configurations become the columns, so that many keys fit.
function drawSettings({ columns, rows }, matches) {
  const matching = rows.filter(([label]) => matches(label));
  byId("settings").closest("section").hidden = matching.length === 0;
  if (matching.length === 0) return;
  const [header, ...body] = columns.map((name, index) => [name, ...matching.map((row) => row[index])]);
  drawTable("settings", matching.length > MAX_CONFIGURATION_COLUMNS
    ? { columns, rows: matching } : { columns: ["key", ...header.slice(1)], rows: body });
}

function drawCurves(panel, entries) {
  const axis = byId("axis").value;
  const traces = entries.flatMap(({ label, bands, seeds }) => {
    const isLive = (run) => !["finished", "failed"].includes(run.status);
    const singles = seeds.filter((run) => byId("singles").checked || isLive(run)).map((run, at) => ({
      x: run[axis][0], y: run[axis][1], mode: "lines", opacity: 0.5, legendgroup: label,
      name: wrapped(label), showlegend: !bands && at === 0, text: `seed ${run.seed}, ${run.status}`,
      line: { color: look(label).color, width: 1, dash: isLive(run) ? "dot" : "solid" },
    }));
    return [...singles, ...(bands ? band(label, bands[axis], look(label), byId("bands").checked) : [])];
  });
  const yaxis = { title: panel.measure.title, type: byId("log").checked ? "log" : "linear" };
  if (panel.floor !== null && !byId("log").checked) yaxis.autorangeoptions = { clipmin: panel.floor };
  plot("curves", traces, { title: titleOf(axis) }, yaxis, { height: 460, showlegend: true });
}

function drawScores(view, entries) {
  const score = byId("score").value;
  const scored = entries.filter((entry) => entry.scores);
  const lines = Math.max(1, ...scored.map(({ label }) => wrapped(label).split("<br>").length));
  const height = 150 + (22 + 15 * lines) * scored.length;
  byId("intervals").parentElement.classList.toggle("stacked", scored.length > 9);
  const ticks = (names) =>
    ({ tickvals: names.map((_, at) => at), ticktext: names.map(wrapped), range: [names.length - 0.5, -0.5] });
  const dots = scored.map(({ label, scores }, at) => ({
    x: [scores[score][0]], y: [at], name: wrapped(label), mode: "markers", hoverinfo: "x+name",
    marker: { color: look(label).color, size: 10 },
    error_x: { ...errorBars([scores[score]], `${look(label).color}73`), thickness: 8 },
  }));
  const title = score === "area" && view.horizon ? `area over the first ${view.horizon}` : titleOf(score);
  plot("intervals", dots, { title }, ticks(scored.map(({ label }) => label)), { height });

  const { names, chances, texts } = view.matrices[score];
  const kept = scored.map(({ label }) => names.indexOf(label)).filter((at) => at >= 0);
  const cut = (matrix) => kept.map((row) => kept.map((column) => matrix[row][column]));
  const rows = ticks(kept.map((at) => names[at]));
  const numbers = kept.map((_, at) => at + 1);
  const cells = {
    type: "heatmap", z: cut(chances), text: cut(texts), texttemplate: "%{text}", hoverinfo: "skip",
    zmin: 0, zmax: 1, showscale: false, xgap: 2, ygap: 2,
    colorscale: [[0, "#E69F00"], [0.5, "#F3F5F7"], [1, "#0072B2"]],
  };
  plot("matrix", kept.length > 1 ? [cells] : [],
    { tickvals: rows.tickvals, ticktext: numbers, showgrid: false, visible: kept.length > 1 },
    { ...rows, ticktext: rows.ticktext.map((name, at) => `${name} (${numbers[at]})`), showgrid: false, visible: kept.length > 1 },
    { height });
}

// All cells are laid out before any is drawn, so that each plot finds its final width.
function fillPlots(id, items, draw) {
  for (const old of byId(id).children) Plotly.purge(old);
  byId(id).closest("section").hidden = items.length === 0;
  byId(id).replaceChildren(...items.map(() => element("div")));
  items.forEach((item, at) => draw(byId(id).children[at], item));
}

function drawDiagnostics(entries) {
  const held = new Set(entries.flatMap((entry) => Object.keys(entry.diagnostics)));
  const names = new Set([...FIRST_DIAGNOSTICS.filter((name) => held.has(name)), ...held]);
  if (held.has(PREDICTED)) names.delete(REALISED);
  byId("key").replaceChildren(...entries.map(({ label }) => {
    const made = element("span", label);
    made.style.setProperty("--colour", look(label).color);
    made.style.setProperty("--dash", { solid: "solid", dash: "dashed", dot: "dotted" }[look(label).dash]);
    return made;
  }));
  fillPlots("diagnostics", [...names], (target, name) => {
    const traces = entries.flatMap(({ label, diagnostics }) => {
      const draw = (metric, ...style) => diagnostics[metric] ? band(label, diagnostics[metric], ...style) : [];
      return name === PREDICTED
        ? [...draw(name, { ...look(label), dash: "solid" }), ...draw(REALISED, { ...look(label), dash: "dot" }, false)]
        : draw(name);
    });
    const title = name === PREDICTED ? "predicted discounted return" : titleOf(name);
    const key = { text: "solid: predicted; dotted: realised", xref: "paper", yref: "paper", x: 0, y: 1, yanchor: "bottom", showarrow: false };
    plot(target, traces, { title: titleOf("steps") }, { title }, { height: 280, annotations: name === PREDICTED ? [key] : [] });
  });
}

function drawSensitivity(panel) {
  fillPlots("sensitivity", panel.sensitivities, (target, { key, scale, lines, loose }) => {
    const trace = ({ name = "", x, scores }, color, mode) => ({
      x: scale === "category" ? x.map(asText) : x, y: scores.map(([middle]) => middle), mode,
      name: asText(name), showlegend: Boolean(name), marker: { color }, line: { color },
      error_y: errorBars(scores, `${color}80`),
    });
    const traces = lines.map((line, at) => trace(line, report.colours[at], "lines+markers"));
    plot(target, [...traces, trace(loose, "#777777", "markers")], { title: key, type: scale },
      { title: `final ${panel.measure.title}` },
      { showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" } });
  });
}

function chosen() {
  const view = views[byId("task").selectedIndex];
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matches = (label) => words.every((word) => label.toLowerCase().includes(word));
  const matching = view.entries.filter(({ label }) => matches(label));
  return { view, matches, matching, entries: matching.slice(0, MOST_SHOWN) };
}

function draw() {
  const { view, matches, matching, entries } = chosen();
  const isAcross = view === report.across;
  for (const part of document.querySelectorAll(".one-task")) part.hidden = isAcross;
  for (const part of document.querySelectorAll(".all-tasks")) part.hidden = !isAcross;
  byId("shown").textContent = entries.length < view.entries.length
    ? `${matching.length} of ${view.entries.length} match, and the plots show ${entries.length}.` : "";
  for (const id of ["summary", "caveats", "notes"]) {
    byId(id).replaceChildren(...(view[id] ?? []).map((text) => element("p", text)));
  }
  drawTable("scores", view.tables.scores, (row) => matches(row[1]));
  drawTable("pairs", view.tables.pairs, (row) => matches(row[0]) || matches(row[1]));
  drawScores(view, entries);
  if (isAcross) {
    plot("profiles", entries.flatMap(({ label, profile }) => band(label, profile)),
      { title: "normalised final score τ" }, { title: "share of runs above τ" }, { height: 460, showlegend: true });
    return;
  }
  for (const id of ["threshold", "variability", "runs"]) {
    drawTable(id, view.tables[id], (row) => matches(row[0]));
    byId(id).closest("section").hidden = view.tables[id].rows.length === 0;
  }
  drawSettings(view.tables.settings, matches);
  drawCurves(view, entries);
  drawSensitivity(view);
  drawDiagnostics(entries);
}

function openTask() {
  const { measure } = chosen().view;
  if (measure) [byId("axis").value, byId("log").checked] = [measure.axis, measure.log];
  draw();
}

byId("task").append(...views.map((view) => {
  const isTwice = report.panels.filter(({ task }) => task === view.task).length > 1;
  return element("option", (view.task ?? "All tasks") + (isTwice ? `: ${view.measure.title}` : ""));
}));
byId("task").onchange = openTask;
let typing;
byId("filter").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(draw, 200);
};
byId("score").onchange = () => drawScores(chosen().view, chosen().entries);
for (const id of ["axis", "bands", "singles", "log"]) {
  byId(id).onchange = () => drawCurves(chosen().view, chosen().entries);
}
openTask();
