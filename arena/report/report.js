"use strict";
const byId = (id) => document.getElementById(id);
const games = JSON.parse(byId("game-data").textContent);
const [board, choice, slider] = ["board", "choice", "ply"].map(byId);
// A piece's place here is 16 × side + 4 × log2(strength) + facing.
const LETTERS = "abcdefghijklmnopABCDEFGHIJKLMNOP";
const COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ";

function add(shape, attributes, text = "") {
  const element = document.createElementNS(board.namespaceURI, shape);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  board.append(element);
}

function grid(from, to, stroke) {
  for (let at = from; at <= to; at++) {
    add("path", { d: `M${at} ${from}V${to}M${from} ${at}H${to}`, stroke, "stroke-width": 0.03 });
  }
}

const painters = {
  quinta: {
    ground(size) {
      board.setAttribute("viewBox", `-1.4 -0.9 ${size + 1.3} ${size + 1.3}`);
      board.style.background = "#e3bd7b";
      grid(0, size - 1, "#6b5228");
      const style = { "font-size": 0.45, fill: "#54401d" };
      for (let at = 0; at < size; at++) {
        add("text", { x: at, y: size - 0.15, ...style }, COLUMNS[at]);
        add("text", { x: -0.9, y: at, ...style }, size - at);
      }
    },
    piece(x, y, code, isNew) {
      const fill = code < 16 ? "#fafafa" : "#20242b";
      add("circle", { cx: x, cy: y, r: 0.46, fill, stroke: "#20242b", "stroke-width": 0.04 });
      if (isNew) add("circle", { cx: x, cy: y, r: 0.15, fill: "#d55e00" });
    },
  },
  quark: {
    ground(size) {
      board.setAttribute("viewBox", `-0.7 -0.7 ${size + 0.4} ${size + 0.4}`);
      board.style.background = "#171c24";
      grid(-0.5, size - 0.5, "#39424f");
    },
    piece(x, y, code) {
      const rank = (code >> 2) & 3;
      add("path", {
        d: "M0 -.47L.38 -.08V.4H-.38V-.08Z",
        transform: `translate(${x} ${y}) rotate(${90 * (code & 3)})`,
        fill: `hsl(${code < 16 ? 4 : 212} 80% ${36 + 15 * rank}%)`,
      });
      const fill = rank < 2 ? "#fff" : "#171c24";
      add("text", { x, y, fill, "font-size": 0.5, "font-weight": 700 }, 1 << rank);
    },
  },
};

function show(wanted) {
  const game = games[choice.selectedIndex];
  slider.max = game.boards.length - 1;
  slider.value = wanted;
  const ply = slider.valueAsNumber;
  const squares = game.boards[ply];
  const before = game.boards[Math.max(ply - 1, 0)];
  const size = Math.sqrt(squares.length);
  const painter = painters[game.game];
  board.replaceChildren();
  painter.ground(size);
  [...squares].forEach((letter, at) => {
    if (letter === ".") return;
    painter.piece(at % size, Math.floor(at / size), LETTERS.indexOf(letter), before[at] === ".");
  });
  game.sides.forEach((name, side) => {
    byId(`side${side}`).textContent = `${name} · ${game.unit} captured: ${game.captures[ply][side]}`;
  });
  byId("caption").textContent = `Ply ${ply} of ${slider.max}: ${game.captions[ply]}`;
}

const step = (by) => show(slider.valueAsNumber + by);
const begin = () => show(games[choice.selectedIndex].opening);

games.forEach((game) => choice.add(new Option(game.title)));
choice.onchange = begin;
slider.oninput = () => step(0);
byId("first").onclick = () => show(0);
byId("back").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("last").onclick = () => show(slider.max);
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!by || event.altKey || event.metaKey) return;
  event.preventDefault();
  step(by);
});
begin();
