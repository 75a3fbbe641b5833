'use strict';

// A sample is {time, METER: {GROUP: value}}; see History.java.

const MIN_SPAN_SECONDS = 60;
const RATE_SAMPLES = 3;
const CHART_HEIGHT = 210;
const PALETTE = ['#2a78d6', '#1baf7a', '#9061d9', '#eb8a1f', '#8a93a2', '#d6457a'];
// A lane has the same colour in every chart.
const ORDER = ['shm', 'rc', 'srd', 'tcp', 'plain'];

const scaled = (units, base) => value => {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; unit++) {
    value /= base;
  }
  return Number(value.toPrecision(value >= 1000 ? 4 : 3)) + units[unit];
};
const count = scaled(['', ' k', ' M', ' G'], 1000);
const byteRate = scaled([' B/s', ' kB/s', ' MB/s', ' GB/s'], 1000);
const size = scaled([' B', ' KiB', ' MiB', ' GiB', ' TiB'], 1024);
const percent = value => Number((100 * value).toFixed(1)) + '%';

const level = (samples, i, meter, group) => samples[i][meter][group] ?? 0;
const rate = (samples, i, meter, group) => {
  const from = Math.max(0, i - RATE_SAMPLES);
  const growth = level(samples, i, meter, group) - level(samples, from, meter, group);
  return i === 0 ? null : growth / (samples[i].time - samples[from].time);
};
const total = (read, samples, meter) => Object.keys(samples.at(-1)[meter])
  .reduce((sum, group) => sum + read(samples, samples.length - 1, meter, group), 0);

const TILES = [
  {title: 'Connections', text: s => count(total(level, s, 'connections'))},
  {title: 'Sent and received', text: s => byteRate(total(rate, s, 'payload'))},
  {title: 'Fallen back to TCP', alarm: 'fallback.connections'},
  {title: 'Completion errors', alarm: 'completion.errors'},
  {title: 'Pinned memory', text: s => size(total(level, s, 'pinned.used')),
    aside: s => ' of ' + size(total(level, s, 'pinned.limit'))},
];

const CHARTS = [
  {title: 'Throughput', note: 'Payload sent and received, by lane', meter: 'payload', read: rate, format: byteRate},
  {title: 'Messages', note: 'Writes and reads per second, by lane', meter: 'messages', read: rate, format: count},
  {title: 'Connections', note: 'Open ends in this process, by lane', meter: 'connections', read: level, format: count,
    whole: true},
  {title: 'Event loops', note: 'Time awake; 100% is one whole loop', meter: 'loop.time', read: rate, format: percent,
    hide: 'asleep'},
  {title: 'Stalls', note: 'Times per second that a sender waited, by cause', meter: 'stalls', read: rate, format: count},
  {title: 'Lane switches', note: 'Per second, by reason', meter: 'lane.switches', read: rate, format: count},
  {title: 'Rail traffic', note: 'Sent and received, by adapter', meter: 'rail.traffic', read: rate, format: byteRate},
  {title: 'Rails', note: 'Links on adapters, by state', meter: 'rails', read: level, format: count, whole: true},
];

function add(parent, tag, text = '') {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

const themed = name => () => getComputedStyle(document.body).getPropertyValue(name);

function newPlot(chart, groups) {
  const axis = {stroke: themed('--muted'), grid: {stroke: themed('--line'), width: 1}, ticks: {show: false}};
  const clock = time => new Date(time * 1000).toLocaleTimeString([], {hourCycle: 'h23'});
  const line = (group, i) => {
    const stroke = PALETTE[(ORDER.includes(group) ? ORDER.indexOf(group) : i) % PALETTE.length];
    return {
      label: group, stroke, width: 2, fill: stroke + '0d', points: {show: false},
      // With no cursor on the chart, the legend shows the latest value.
      value: (plot, value, series) => chart.format(value ?? plot.data[series]?.at(-1) ?? 0),
    };
  };
  return new uPlot({
    width: chart.area.clientWidth,
    height: CHART_HEIGHT,
    padding: [14, 26, 0, 0],
    cursor: {y: false, drag: {x: false}},
    legend: {markers: {width: 0, fill: (plot, series) => plot.series[series].stroke(plot, series)}},
    scales: {
      x: {range: (_, first, last) => [Math.min(first, last - MIN_SPAN_SECONDS), last]},
      y: {range: (_, least, most) => [0, most > 0 ? most * 1.1 : 1]},
    },
    axes: [
      {...axis, size: 30, space: 75, values: (_, times) => times.map(clock)},
      {...axis, size: chart.format === byteRate ? 78 : 52, values: (_, values) => values.map(chart.format),
        ...(chart.whole && {incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 1e5, 1e6]})},
    ],
    series: [{}, ...groups.map(line)],
  }, [[], ...groups.map(() => [])], chart.area);
}

function draw(chart, samples) {
  const used = group => !ORDER.includes(group) || samples.some(sample => sample[chart.meter][group] > 0);
  const groups = Object.keys(samples.at(-1)[chart.meter])
    .filter(group => group !== chart.hide && used(group))
    .sort((a, b) => ORDER.indexOf(a) - ORDER.indexOf(b));
  if (groups.join() !== chart.groups) {
    chart.groups = groups.join();
    chart.plot?.destroy();
    chart.plot = newPlot(chart, groups);
  }
  chart.plot.setData([
    samples.map(sample => sample.time),
    ...groups.map(group => samples.map((_, i) => chart.read(samples, i, chart.meter, group))),
  ]);
}

function show(samples) {
  for (const tile of TILES) {
    const alarms = tile.alarm ? total(level, samples, tile.alarm) : 0;
    tile.value.textContent = tile.alarm ? count(alarms) : tile.text(samples);
    add(tile.value, 'small', tile.aside?.(samples));
    tile.value.classList.toggle('bad', alarms > 0);
  }
  CHARTS.forEach(chart => draw(chart, samples));
}

async function refresh() {
  setTimeout(refresh, 1000);
  const samples = await fetch('history.json').then(response => response.json()).catch(() => null);
  if (samples?.length) {
    show(samples);
  }
  const status = document.getElementById('status');
  status.textContent = samples ? 'Live' : 'The server does not answer; trying again';
  status.classList.toggle('bad', !samples);
}

for (const tile of TILES) {
  const card = add(document.getElementById('tiles'), 'div');
  add(card, 'dt', tile.title);
  tile.value = add(card, 'dd', '-');
}
for (const chart of CHARTS) {
  const card = add(document.getElementById('charts'), 'section');
  add(card, 'h2', chart.title);
  add(card, 'p', chart.note);
  chart.area = add(card, 'div');
  new ResizeObserver(() => chart.plot?.setSize({width: chart.area.clientWidth, height: CHART_HEIGHT})).observe(chart.area);
}
refresh();
