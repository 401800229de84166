/**
 * An init script that gives the page about 20 frames a second. Without a GPU, ComfyUI's drawing loops
 * would take an eighth of a core for each page that is open.
 */
export function slowScreen(): void {
  const { requestAnimationFrame, setTimeout } = window;
  const due = new Map<number, FrameRequestCallback>();
  let [lastId, isScheduled] = [0, false];
  const frame = () => {
    isScheduled = false;
    for (const id of due.keys()) requestAnimationFrame((time) => take(id)?.(time));
  };
  const take = (id: number) => {
    const callback = due.get(id);
    due.delete(id);
    return callback;
  };
  window.cancelAnimationFrame = take;
  window.requestAnimationFrame = (callback) => {
    if (!isScheduled) setTimeout(frame, 35);
    isScheduled = true;
    due.set(++lastId, callback);
    return lastId;
  };
}
