// The board's element. `TAG` and `LAYOUT` come from __init__.py, which also makes the data.
const LETTERS = "abcdefghijklmnopABCDEFGHIJKLMNOP";
const [PLAYED, BETTER, FALLS] = ["#d55e00", "#009e73", "#f03228"];
const GRAPH = { left: 24, width: 288, middle: 60, reach: 42 };

/** A function that adds a shape to `svg`, which is first emptied. */
function pen(svg) {
  svg.replaceChildren();
  return (shape, attributes, text = "") => {
    const element = document.createElementNS(svg.namespaceURI, shape);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    svg.append(element);
  };
}

/** For each square, its piece or null. */
function pieces(text) {
  return text.match(/\d+|\D/g).flatMap((part) => {
    const code = LETTERS.indexOf(part);
    if (code < 0) return Array(Number(part)).fill(null);
    return { side: code >> 4, rank: (code >> 2) & 3, facing: code & 3 };
  });
}

function grid(add, from, to, stroke) {
  let d = "";
  for (let at = from; at <= to; at++) d += `M${at} ${from}V${to}M${from} ${at}H${to}`;
  add("path", { d, stroke, "stroke-width": 0.03 });
}

function ring(add, [y, x], r, stroke) {
  add("circle", { cx: x, cy: y, r, fill: "none", stroke, "stroke-width": 0.11 });
}

function signed(value) {
  return `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
}

// What differs between the games. A square is one unit wide.
const GAMES = {
  quinta: {
    word: "Move",
    pliesPerNumber: 1,
    dealtMark: " Stones with a square were dealt.",
    paper: "#e2be84",
    ink: "#54401d",
    ground: (add, size) => grid(add, 0, size - 1, "#6a4e2a"),
    piece(add, x, y, { side }, isNew, isDealt) {
      const fill = side ? "#1c1e24" : "#fafafa";
      add("circle", { cx: x, cy: y, r: 0.46, fill, stroke: "#1c1e24", "stroke-width": 0.04 });
      const square = { x: x - 0.2, y: y - 0.2, width: 0.4, height: 0.4, fill: "none" };
      if (isDealt) add("rect", { ...square, stroke: "#888", "stroke-width": 0.07 });
      if (isNew) add("circle", { cx: x, cy: y, r: 0.13, fill: side ? "#fafafa" : "#1c1e24" });
    },
    /** Numbered stones, pale until they are played. A point shows its stone, or else its next. */
    line(add, { mistake, better, step, moves, board, steps }, [ranks, letters]) {
      const at = (point) => [ranks.indexOf(point.slice(1)), letters.indexOf(point[0])];
      const stands = ([y, x]) => board[y * ranks.length + x];
      const shown = new Set();
      moves.forEach((point, k) => {
        const [y, x] = at(point);
        const played = k < step;
        const number = played ? moves.lastIndexOf(point, step - 1) : moves.indexOf(point, step);
        if (k !== number || played !== Boolean(stands([y, x]))) return;
        const [fill, ink] = (mistake.side + k) % 2 ? ["#1c1e24", "#fafafa"] : ["#fafafa", "#1c1e24"];
        add("circle", { cx: x, cy: y, r: 0.44, fill, opacity: played ? 1 : 0.65 });
        add("text", { x, y, fill: ink, "font-size": 0.52, "font-weight": 700 }, k + 1);
        shown.add(`${[y, x]}`);
      });
      // A stone that is played where a captured one stood may stay.
      const ahead = steps.slice(step).map(([later]) => pieces(later));
      for (const [y, x] of better ? mistake.targets : mistake.victims) {
        const held = ahead.map((later) => Boolean(later[y * ranks.length + x]));
        if (held.some((stone, k) => held[k - 1] && !stone)) ring(add, [y, x], 0.5, FALLS);
      }
      for (const [point, fill, sign] of step ? [] : [[mistake.played, PLAYED, "?"], [mistake.best, BETTER, "!"]]) {
        const shift = shown.has(`${at(point)}`) ? 0.38 : 0;
        const [y, x, r] = [at(point)[0] - shift, at(point)[1] + shift, shift ? 0.27 : 0.42];
        add("circle", { cx: x, cy: y, r, fill, stroke: "#fff", "stroke-width": 0.05 });
        add("text", { x, y, fill: "#fff", "font-size": 1.6 * r, "font-weight": 700 }, sign);
      }
    },
    labels: ({ played }) => [played, ""],
    note: ({ moves }) => `${moves.map((move, k) => `${k + 1}\u00a0${move}`).join(", ")}. A red ring marks a stone that is captured.`,
  },
  quark: {
    word: "Turn",
    pliesPerNumber: 2,
    dealtMark: "",
    paper: "#1d222d",
    ink: "#98a2b4",
    ground: (add, size) => grid(add, -0.5, size - 0.5, "#39424f"),
    piece(add, x, y, { side, rank, facing }) {
      const transform = `translate(${x} ${y}) rotate(${90 * facing})`;
      const body = { x: -0.34, y: -0.28, width: 0.68, height: 0.68, rx: side ? 0.06 : 0.34 };
      add("path", { d: "M0 -.5L.24 -.2H-.24Z", transform, fill: "#fff" });
      add("rect", { ...body, transform, fill: `hsl(${side ? 214 : 6} 80% ${34 + 16 * rank}%)` });
      const fill = rank < 2 ? "#fff" : "#11141b";
      add("text", { x, y, fill, "font-size": 0.48, "font-weight": 700 }, 1 << rank);
    },
    /** Follows the piece at fault, and those that fall in only one of the two lines. */
    line(add, { mistake: { piece, victims }, better, step, followed }) {
      const [y, x] = followed.at(-1);
      const edge = { stroke: "#fff", "stroke-width": 0.05 };
      ring(add, [y, x], 0.5, "#ffc84a");
      followed.slice(0, -1).forEach((square, k) => {
        ring(add, square, 0.64, k < victims.length !== better ? FALLS : BETTER);
      });
      if (step) return;
      for (const [facing, fill, sign] of [[piece.played, PLAYED, "?"], [piece.best, BETTER, "!"]]) {
        const transform = `translate(${x} ${y}) rotate(${90 * facing})`;
        add("path", { d: "M0 -.92L.34 -.36H-.34Z", transform, fill, ...edge });
        const [dx, dy] = [[0, -1], [1, 0], [0, 1], [-1, 0]][facing].map((way) => 0.56 * way);
        add("text", { x: x + dx, y: y + dy, fill: "#fff", "font-size": 0.36, "font-weight": 700 }, sign);
      }
    },
    labels: () => ["the played turn", "the better turn, "],
    note: () => "The piece at fault has a yellow ring. One with a red ring falls, and one with a green ring stays.",
  },
};

class Board extends HTMLElement {
  connectedCallback() {
    if (this.shadowRoot) return;
    this.attachShadow({ mode: "open" }).innerHTML = LAYOUT;
    const parts = [...this.shadowRoot.querySelectorAll("[id]")];
    const ui = (this.ui = Object.fromEntries(parts.map((part) => [part.id, part])));
    this.games = JSON.parse(this.dataset.games);
    this.wholePage = "wholePage" in this.dataset;
    ui.choice.append(...this.games.map((game) => new Option(game.title)));
    ui.choice.hidden = this.games.length === 1;
    ui.title.hidden = !ui.choice.hidden || !this.games[0].title;
    ui.choice.onchange = () => this.go(this.open(ui.choice.selectedIndex));
    ui.first.onclick = () => this.go(0);
    ui.back.onclick = () => this.go(this.ply - 1);
    ui.next.onclick = () => this.go(this.ply + 1);
    ui.last.onclick = () => this.go(Infinity);
    ui.refutation.onclick = () => this.show(this.ply, false);
    ui.better.onclick = () => this.show(this.ply, true);
    ui.stepBack.onclick = () => this.show(this.ply, this.better, this.step - 1);
    ui.stepOn.onclick = () => this.show(this.ply, this.better, this.step + 1);
    ui.slider.oninput = () => this.go(ui.slider.valueAsNumber);
    ui.number.onchange = () => this.go((ui.number.valueAsNumber - 1) * this.kind.pliesPerNumber);
    ui.graph.onclick = ({ clientX }) => {
      const { x } = new DOMPoint(clientX, 0).matrixTransform(ui.graph.getScreenCTM().inverse());
      this.go(((x - GRAPH.left) / GRAPH.width) * this.plies);
    };
    (this.wholePage ? document : this).addEventListener("keydown", (event) => this.press(event));
    this.show(this.open(0));
    if (this.wholePage) {
      addEventListener("hashchange", () => this.followAddress());
      this.followAddress();
    }
  }

  press(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || event.altKey || event.metaKey || event.composedPath()[0] === this.ui.number) return;
    event.preventDefault();
    event.stopPropagation();
    this.go(this.ply + by);
  }

  followAddress() {
    const [, place, ply] = location.hash.match(/^#board=(\d+)&ply=(\d+)$/) ?? [];
    if (!this.games[place]) return;
    this.open(Number(place));
    this.show(Number(ply));
    requestAnimationFrame(() => this.scrollIntoView());
  }

  /** Choose a game, and return the ply to begin at. */
  open(place) {
    const { ui } = this;
    const game = (this.game = this.games[place]);
    this.kind = GAMES[game.game];
    this.plies = game.boards.length - 1;
    ui.choice.selectedIndex = place;
    ui.title.textContent = game.title;
    ui.word.textContent = this.kind.word;
    ui.slider.max = this.plies;
    ui.number.max = this.number(this.plies);
    ui.analysis.hidden = !game.values;
    if (game.values) {
      const { mistakeCount: count, mistakes, side } = game;
      const listed = count > mistakes.length ? `${mistakes.length} of the ${count} mistakes` : "The mistakes";
      ui.judge.textContent = [
        `The value of each position to ${this.name(side)}, by ${game.judge}.`,
        ...game.caveats,
        game.opening ? `The grey part was dealt.${this.kind.dealtMark}` : "",
        game.lostFromOpening ? "The game was lost from its opening." : "",
        count ? `${listed}, ${game.sides[side]}'s worst first:` : "It found no mistake.",
      ].join(" ");
    }
    ui.mistakes.replaceChildren(
      ...game.mistakes.map(({ ply, loss, kind, deciding }) => {
        const button = document.createElement("button");
        button.textContent = `${this.label(ply)}: ${kind}, lost ${loss.toFixed(2)}`;
        if (deciding) button.append(" · ", Object.assign(document.createElement("b"), { textContent: "deciding" }));
        button.onclick = () => this.go(ply);
        return button;
      }),
    );
    return game.start;
  }

  number(ply) {
    return Math.floor(ply / this.kind.pliesPerNumber) + 1;
  }

  mover(ply) {
    return (this.game.firstMover + ply) % 2;
  }

  name(side) {
    const { sides, players } = this.game;
    return players[side] ? `${sides[side]} (${players[side]})` : sides[side];
  }

  /** A position is named after the move that is played there. */
  label(ply) {
    return `${this.kind.word} ${this.number(ply)}, ${this.game.sides[this.mover(ply)]}`;
  }

  go(ply) {
    this.show(Number.isNaN(ply) ? this.ply : ply);
    if (!this.wholePage) return;
    // Browsers limit how often the address may change.
    clearTimeout(this.timer);
    const address = `#board=${this.ui.choice.selectedIndex}&ply=${this.ply}`;
    this.timer = setTimeout(() => history.replaceState(null, "", address), 200);
  }

  /** Show a position. At a mistake, show one of its lines with `step` moves played. */
  show(wanted, better, step = 0) {
    const { ui, game } = this;
    const ply = (this.ply = Math.max(0, Math.min(Math.round(wanted), this.plies)));
    const mistake = game.mistakes.find((one) => one.ply === ply);
    better ??= mistake?.isOmission;
    Object.assign(this, { better, step });
    ui.slider.value = ply;
    ui.number.value = this.number(ply);
    ui.position.textContent = (ply === this.plies && game.outcome) || `${this.label(ply)} to play`;
    const how = ply <= game.opening ? "dealt as the opening" : game.tactics[ply - 1];
    ui.previous.textContent = ply ? `After ${this.label(ply - 1)}${how ? ` (${how})` : ""}` : "The start";
    ui.sides.textContent = game.sides
      .map((side, k) => {
        const name = game.players[k] ? `${side}: ${game.players[k]}` : side;
        return `${name} · ${game.unit} captured: ${game.captures[ply][k]}`;
      })
      .join("\n");
    ui.advice.hidden = !mistake;
    game.mistakes.forEach((one, k) => ui.mistakes.children[k].setAttribute("aria-current", one === mistake));
    if (game.values) this.drawGraph();
    if (mistake) this.showLine(mistake, better, step);
    else this.drawBoard(game.boards[ply], game.boards[Math.max(ply - 1, 0)], ply);
  }

  showLine(mistake, better, step) {
    const { ui, game, kind, ply } = this;
    const steps = mistake.steps[Number(better)];
    const moves = better ? mistake.line : [mistake.played, ...mistake.refutation];
    const [board, followed] = steps[step];
    const line = { mistake, better, step, moves, followed, board: pieces(board), steps };
    const before = step ? steps[step - 1][0] : game.boards[Math.max(ply - 1, 0)];
    kind.line(this.drawBoard(board, before, ply + step), line, game.coordinates);
    // The second value is rounded so that the three figures add up.
    const [value, loss] = [game.values[ply] * (1 - 2 * mistake.side), mistake.loss.toFixed(2)];
    const after = signed(Math.max(value - loss, -1));
    const [played, prefix] = kind.labels(mistake);
    const others = mistake.candidates.map(([label, one], k) => `${k ? "" : `! ${prefix}`}${label} ${signed(one)}`);
    ui.words.textContent = mistake.text;
    ui.candidates.textContent =
      `Value to ${game.sides[mistake.side]}: ${signed(value)} → ${after}, a loss of ${loss}\n` +
      [`? ${played} ${after}`, ...others].join(" · ");
    ui.refutation.setAttribute("aria-current", !better);
    ui.better.setAttribute("aria-current", better);
    ui.stepBack.disabled = step === 0;
    ui.stepOn.disabled = step === moves.length;
    ui.note.textContent = `${step} of ${moves.length} played. ${kind.note(line)} ${game.legend}`;
  }

  /** Draw the position after `ply` moves, and return the pen. */
  drawBoard(board, boardBefore, ply) {
    const { game, kind } = this;
    const [rows, columns] = game.coordinates;
    const size = rows.length;
    const add = pen(this.ui.board);
    this.ui.board.setAttribute("viewBox", `-1.4 -0.7 ${size + 1.1} ${size + 1.1}`);
    this.ui.board.style.background = kind.paper;
    kind.ground(add, size);
    const style = { "font-size": 0.25 + size / 64, fill: kind.ink };
    rows.forEach((label, y) => add("text", { x: -0.95, y, ...style }, label));
    columns.forEach((label, x) => add("text", { x, y: size - 0.08, ...style }, label));
    const before = pieces(boardBefore);
    // A dealt stone has stood on its point in every position since the opening.
    const since = kind.dealtMark ? game.boards.slice(Math.min(game.opening, ply), this.ply + 1).map(pieces) : [];
    pieces(board).forEach((piece, at) => {
      const [x, y] = [at % size, Math.floor(at / size)];
      if (piece) {
        kind.piece(add, x, y, piece, !before[at], since.every((one) => one[at]));
      } else if (before[at]?.side === this.mover(ply)) {
        // The last move captured it.
        const d = `M${x - 0.25} ${y - 0.25}l.5 .5m0 -.5l-.5 .5`;
        add("path", { d, stroke: kind.ink, "stroke-width": 0.1 });
      }
    });
    return add;
  }

  drawGraph() {
    const { values, sides, side, opening, mistakes } = this.game;
    const { left, width, middle, reach } = GRAPH;
    const add = pen(this.ui.graph);
    const x = (ply) => left + (width * ply) / Math.max(this.plies, 1);
    const y = (value) => middle - reach * value;
    const own = values.map((value) => value * (1 - 2 * side));
    add("rect", { x: left, y: y(1), width: x(opening) - left, height: 2 * reach, fill: "#8885" });
    for (const [value, label] of [[1, "+1"], [0, "0"], [-1, "−1"]]) {
      add("path", { d: `M${left} ${y(value)}h${width}`, stroke: "#8886" });
      add("text", { x: left - 4, y: y(value) + 4, "text-anchor": "end" }, label);
    }
    add("text", { x: left, y: 13 }, `${sides[side]} wins`);
    add("text", { x: left, y: 115 }, `${sides[1 - side]} wins`);
    const points = own.map((value, ply) => `${x(ply)},${y(value)}`).join(" ");
    add("polygon", { points: `${x(0)},${middle} ${points} ${x(this.plies)},${middle}`, fill: "#0072b233" });
    add("polyline", { points, fill: "none", stroke: "#2b8ccc", "stroke-width": 1.5 });
    add("path", { d: `M${x(this.ply)} ${y(1)}V${y(-1)}`, stroke: "currentColor" });
    for (const { ply, deciding } of mistakes) {
      add("circle", { cx: x(ply), cy: y(own[ply]), r: deciding ? 5 : 2.5, fill: PLAYED });
    }
  }
}

if (!customElements.get(TAG)) customElements.define(TAG, Board);
