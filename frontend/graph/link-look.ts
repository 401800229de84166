// From frontend 1.57 on, a person can hide a link and label it. Only a private store knows of that.

import { type LGraph, type LLink, storeCalled } from "../comfy.js";

export interface LinkLook {
  hidden?: boolean;
  label?: string;
}

interface Scope {
  rootGraphId: string;
  owningGraphId: string;
}

interface Store {
  getPresentation?(scope: Scope, link: number): LinkLook | undefined;
  patch?(scope: Scope, link: number, look: LinkLook): void;
}

const store = () => storeCalled<Store>("linkPresentation");

function scopeOf(graph: LGraph): Scope {
  return { rootGraphId: graph.rootGraph.id, owningGraphId: graph.id };
}

export function lookOf(graph: LGraph, link: LLink): LinkLook | undefined {
  const look = store()?.getPresentation?.(scopeOf(graph), link.id);
  return look && { ...look };
}

export function setLook(graph: LGraph, link: LLink, look: LinkLook): void {
  store()?.patch?.(scopeOf(graph), link.id, look);
}
