// Select from one point of the window to another. Equal points select a word, as a double click does.
function select(x, y, endX, endY, turn) {
  document.documentElement.dataset.turn = turn;
  const from = document.caretPositionFromPoint(x, y), to = document.caretPositionFromPoint(endX, endY);
  const selection = getSelection();
  selection.removeAllRanges();
  if (!from || !to) return;
  selection.setBaseAndExtent(from.offsetNode, from.offset, to.offsetNode, to.offset);
  if (x === endX && y === endY) {
    selection.modify("move", "forward", "word");
    selection.modify("extend", "backward", "word");
  }
}
