// Draws each run's charts on one time axis. Dragging across them zooms in.
// Text from a log is only ever set through textContent.
"use strict";

const WIDTH = 1100;
const LEFT = 170;
const RIGHT = WIDTH - 10;
const ROW = 18;
const SECOND = 1000;
const DAY = 86400 * SECOND;
const STATUSES = [["succeeded", "succeeded"], ["client_errors", "4xx"], ["refused", "429"], ["server_errors", "5xx"]];
const CAUSES = ["storage", "webhook", "response", "other", "unaccounted"];
const TICK_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400]
  .map(seconds => seconds * SECOND);

function add(parent, name, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function clock(ms, step) {
  const text = new Date(ms).toISOString();
  if (step >= DAY) return text.slice(0, 10);
  if (step >= 3600 * SECOND) return text.slice(5, 16).replace("T", " ");
  return text.slice(11, step < SECOND ? 21 : 19);
}

const duration = ms => (ms >= SECOND ? `${+(ms / SECOND).toFixed(1)}s` : `${+ms.toPrecision(3)}ms`);
const number = value => (+value.toPrecision(3)).toLocaleString("en");
const greatest = (values, least) => values.reduce((most, value) => Math.max(most, value), least);

// One drawing of all the charts, for the time from `from` to `to`. Each chart is added below the last.
class Drawing {
  constructor(data, from, to) {
    Object.assign(this, { data, from, to, y: 22 });
    this.svg = add(document.createDocumentFragment(), "svg", { role: "img", "aria-label": "Charts over time" });
    this.background = add(this.svg, "g");
    this.areas = [];
  }

  x(ms) {
    return LEFT + Math.min(1, Math.max(0, (ms - this.from) / (this.to - this.from))) * (RIGHT - LEFT);
  }

  shows(start, length) {
    return start + length > this.from && start < this.to;
  }

  // Draws a box over a stretch of time, with a tooltip.
  box(className, start, length, y, height, tip) {
    const width = Math.max(this.x(start + length) - this.x(start), 1.5);
    add(add(this.svg, "rect", { class: className, x: this.x(start), width, y, height }), "title", {}, tip);
  }

  label(y, text, className = "") {
    const shown = text.length > 25 ? `${text.slice(0, 24)}…` : text;
    add(add(this.svg, "text", { x: LEFT - 8, y, "text-anchor": "end", class: className }, shown), "title", {}, text);
  }

  // Writes a chart's title and legend on a line of their own, and returns the top of the chart.
  begin(title, legend, height) {
    add(this.svg, "text", { x: 0, y: this.y + 14, class: "title" }, title);
    let x = RIGHT;
    for (const [className, name] of [...legend].reverse()) {
      x -= name.length * 6.5 + 34;
      add(this.svg, "rect", { class: className, x, y: this.y + 4, width: 16, height: 11 });
      add(this.svg, "text", { class: "aside", x: x + 20, y: this.y + 14 }, name);
    }
    const top = this.y + 28;
    this.areas.push([top, height]);
    this.y = top + height + 10;
    return top;
  }

  gridLine(y, text) {
    add(this.background, "line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y, y2: y });
    this.label(y + 4, text, "aside");
  }

  // Merges the intervals in view, so that none is drawn narrower than a few pixels.
  merge(rows, sums, maxima) {
    const step = this.data.step_ms * Math.ceil((this.to - this.from) / this.data.step_ms / 300);
    const merged = new Map();
    for (const row of rows.filter(row => this.shows(row.start_ts, this.data.step_ms))) {
      const start = Math.floor(row.start_ts / step) * step;
      const total = merged.get(start) ?? { start, step };
      for (const key of sums) total[key] = (total[key] ?? 0) + row[key];
      for (const key of maxima.filter(key => row[key] !== null)) total[key] = Math.max(total[key] ?? 0, row[key]);
      merged.set(start, total);
    }
    return [...merged.values()];
  }

  rate(intervals) {
    const height = 110;
    const top = this.begin("Requests a second, by status", STATUSES, height);
    const perSecond = (interval, key) => (interval[key] * SECOND) / interval.step;
    const most = greatest(intervals.map(each => STATUSES.reduce((sum, [key]) => sum + perSecond(each, key), 0)), 1);
    for (const share of [0, 0.5, 1]) this.gridLine(top + height * (1 - share), number(most * share));
    for (const interval of intervals) {
      let y = top + height;
      for (const [key, name] of STATUSES.filter(([key]) => interval[key] > 0)) {
        const tall = Math.max((perSecond(interval, key) / most) * height, 1);
        y -= tall;
        this.box(key, interval.start, interval.step, y, tall, `${clock(interval.start, SECOND)}: ${interval[key]} ${name}`);
      }
    }
  }

  latency(intervals) {
    const height = 90;
    const series = [["median_ms", "median"], ["max_ms", "slowest"]];
    const top = this.begin("Latency, without watches", series, height);
    const decades = Math.ceil(Math.log10(greatest(intervals.map(interval => interval.max_ms ?? 1), 10)));
    const y = ms => top + height * (1 - Math.log10(Math.max(ms, 1)) / decades);
    for (let power = 0; power <= decades; power += Math.ceil(decades / 6)) this.gridLine(y(10 ** power), duration(10 ** power));
    for (const interval of intervals) {
      for (const [key, name] of series.filter(([key]) => key in interval)) {
        const tip = `${clock(interval.start, SECOND)}: ${name} ${duration(interval[key])}`;
        this.box(key, interval.start, interval.step, y(interval[key]) - 1.5, 3, tip);
      }
    }
  }

  events() {
    const kinds = [...new Set(this.data.events.map(row => row.kind))].sort();
    const top = this.begin("etcd's events, and errors in all logs", [], kinds.length * ROW);
    kinds.forEach((kind, index) => {
      const bottom = top + (index + 1) * ROW - 2;
      const name = kind.replaceAll("_", " ");
      const intervals = this.merge(this.data.events.filter(row => row.kind === kind), ["events"], ["max_ms"]);
      const most = greatest(intervals.map(interval => interval.events), 1);
      this.label(bottom - 3, name);
      for (const { start, step, events, max_ms } of intervals) {
        const height = 3 + (events / most) * (ROW - 6);
        const tip = `${clock(start, SECOND)}: ${events} × ${name}${max_ms ? `, up to ${duration(max_ms)}` : ""}`;
        this.box(kind === "logged_error" ? kind : "event", start, step, bottom - height, height, tip);
      }
    });
  }

  slowRequests() {
    const { lanes, slow, slow_total } = this.data;
    const share = slow.length < slow_total ? ` (the slowest ${slow.length} of ${slow_total})` : "";
    const top = this.begin(`Traced requests, by client${share}`, CAUSES.map(cause => [cause, cause]), lanes.length * ROW);
    lanes.forEach((lane, index) => this.label(top + index * ROW + 13, lane));
    for (const { start_ts, duration_ms, lane, cause, label } of slow) {
      if (this.shows(start_ts, duration_ms)) this.box(`bar ${cause}`, start_ts, duration_ms, top + lane * ROW + 2, 14, label);
    }
  }

  // Draws the time axis, and shades the time of each cause, behind every chart.
  axis(causes) {
    const step = TICK_STEPS.find(step => (this.to - this.from) / step < 9) ?? Math.ceil((this.to - this.from) / DAY / 8) * DAY;
    this.label(12, "UTC", "aside");
    for (let ms = Math.ceil(this.from / step) * step; ms <= this.to; ms += step) {
      const x = this.x(ms);
      if (x > LEFT + 25 && x < RIGHT - 25) add(this.svg, "text", { class: "aside", x, y: 12, "text-anchor": "middle" }, clock(ms, step));
      for (const [y, height] of this.areas) add(this.background, "line", { class: "grid", x1: x, x2: x, y1: y, y2: y + height });
    }
    for (const { start, end, cause } of causes.filter(({ start, end }) => this.shows(+start, end - start + 1))) {
      const width = Math.max(this.x(end) - this.x(start), 2);
      for (const [y, height] of this.areas) {
        add(add(this.background, "rect", { class: "span", x: this.x(start), width, y, height }), "title", {}, cause);
      }
    }
    this.svg.setAttribute("viewBox", `0 0 ${WIDTH} ${this.y}`);
  }
}

// Calls `zoom` with the stretch of time that the user drags across.
function onDrag(drawing, zoom) {
  const { svg, from, to } = drawing;
  const timeAt = event => {
    const { left, width } = svg.getBoundingClientRect();
    const share = (((event.clientX - left) / width) * WIDTH - LEFT) / (RIGHT - LEFT);
    return from + Math.min(1, Math.max(0, share)) * (to - from);
  };
  svg.addEventListener("pointerdown", down => {
    const selection = add(svg, "rect", { class: "selection", y: 0, height: drawing.y });
    const stretch = event => [timeAt(down), timeAt(event)].sort((left, right) => left - right);
    const dragging = new AbortController();
    const listen = (name, handle) => window.addEventListener(name, handle, { signal: dragging.signal });
    const stop = () => {
      dragging.abort();
      selection.remove();
    };
    listen("pointermove", event => {
      const [left, right] = stretch(event).map(ms => drawing.x(ms));
      selection.setAttribute("x", left);
      selection.setAttribute("width", right - left);
    });
    listen("pointercancel", stop);
    listen("pointerup", event => {
      stop();
      if (Math.abs(event.clientX - down.clientX) > 4) zoom(...stretch(event));
    });
  });
}

function start(container) {
  const data = JSON.parse(container.dataset.charts);
  if (!data || data.requests.length + data.events.length + data.slow.length === 0) return;
  const run = container.closest("article");
  const causes = [...run.querySelectorAll(".CAUSE[data-start], .HARM[data-start]")].map(finding => finding.dataset);
  const whole = [data.first, data.last + data.step_ms];
  const help = Object.assign(document.createElement("p"), { className: "aside" });
  const reset = Object.assign(document.createElement("button"), { className: "reset", textContent: "Show all" });
  help.append(reset, " Drag across the charts to zoom in. The time of each cause is shaded.");

  const show = (from, to) => {
    const drawing = new Drawing(data, from, Math.max(to, from + 100));
    if (data.requests.length > 0) {
      const intervals = drawing.merge(data.requests, STATUSES.map(([key]) => key), ["median_ms", "max_ms"]);
      drawing.rate(intervals);
      drawing.latency(intervals);
    }
    if (data.events.length > 0) drawing.events();
    if (data.slow.length > 0) drawing.slowRequests();
    drawing.axis(causes);
    onDrag(drawing, show);
    reset.disabled = from === whole[0] && to === whole[1];
    container.replaceChildren(drawing.svg, help);
  };
  reset.addEventListener("click", () => show(...whole));
  for (const button of run.querySelectorAll("button.zoom")) {
    const { start, end } = button.closest(".finding").dataset;
    const margin = Math.max((end - start) / 4, 2 * data.step_ms);
    button.hidden = false;
    button.addEventListener("click", () => {
      show(+start - margin, +end + margin);
      container.scrollIntoView({ block: "nearest" });
    });
  }
  show(...whole);
}

document.querySelectorAll(".charts").forEach(start);
