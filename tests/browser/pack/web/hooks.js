export const { app } = window.comfyAPI.app;
export const INPUT = 1;

export const widget = (node, name) => node.widgets.find((candidate) => candidate.name === name);

export function afterCall(owner, method, hook) {
  const earlier = owner[method];
  owner[method] = function (...args) {
    const result = earlier?.apply(this, args);
    hook(...args);
    return result;
  };
}

/** The link into an input, on every version of the frontend. */
export const linkInto = (node, slot) =>
  window.LiteGraph.LGraphNode.prototype.getInputLink.call(node, slot);
