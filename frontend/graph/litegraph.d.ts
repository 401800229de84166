// The part of litegraph that Duddy relies on, as every supported frontend has it.

export type Pair = [number, number];
/** Left, top, width, height. */
export type Box = [number, number, number, number];
export type LocalId = string | number;

export interface LWidget {
  name: string;
  type: string;
  value: unknown;
  label?: string;
  hidden?: boolean;
  options?: {
    values?: unknown;
    min?: number;
    max?: number;
    step2?: number;
    round?: number;
    precision?: number;
    /** Whether a run sends it. */
    serialize?: boolean;
  };
  /** Whether it is saved with the workflow. */
  serialize?: boolean;
  disabled?: boolean;
  last_y?: number;
  /** What a run sends in place of `value`. */
  serializeValue?(node: LGraphNode, index: number): unknown;
  /** How a widget that draws itself hears of a click. */
  mouse?(event: PointerEvent, pos: Pair, node: LGraphNode): unknown;
  /** The `control_after_generate` widget of a seed. */
  linkedWidgets?: LWidget[];
  beforeQueued?: unknown;
  afterQueued?: unknown;
  callback?: (value: unknown, ...rest: unknown[]) => unknown;
  setValue?(value: unknown, context: { node: LGraphNode; canvas: LGraphCanvas }): void;
}

export interface LInput {
  name: string;
  type: string | number;
  link?: number | null;
  label?: string;
  widget?: { name: string };
}

export interface LOutput {
  name: string;
  type: string | number;
  links?: number[] | null;
  label?: string;
}

export interface LLink {
  id: number;
  type: string | number;
  origin_id: LocalId;
  origin_slot: number;
  target_id: LocalId;
  target_slot: number;
  /** The last reroute on the way. */
  parentId?: number;
  asSerialisable(): object;
}

export interface SavedReroute {
  id: number;
  parentId?: number;
  pos: Pair;
  /** Set where a link ends on it. */
  floating?: object;
}

export interface LReroute extends SavedReroute {
  /** The node that feeds it, if one does. */
  origin_id?: LocalId;
  linkIds: Iterable<number>;
}

/** An input or output of a subgraph, seen from inside. */
export interface EdgeSlot {
  name: string;
  type: string;
  linkIds: number[];
  connect(slot: LInput | LOutput, node: LGraphNode, reroute?: number): LLink | undefined;
  disconnect(): void;
}

export interface SavedSubgraph {
  id: string;
}

export interface SavedNode {
  id: LocalId;
  type: string;
  inputs?: LInput[];
  outputs?: LOutput[];
  [field: string]: unknown;
}

/** An entry of `/object_info`. */
export interface NodeDefinition {
  api_node?: boolean;
  python_module?: string;
  display_name?: string;
  input?: Partial<Record<"required" | "optional", Record<string, unknown>>>;
  inputs?: Record<string, { default?: unknown }>;
  output?: unknown[];
  output_name?: string[];
  output_node?: boolean;
}

export interface NodeClass {
  title?: string;
  category?: string;
  desc?: string;
  description?: string;
  /** ComfyUI's entry for it. */
  nodeData?: NodeDefinition;
  prototype?: LGraphNode;
}

export interface LGraphNode {
  id: LocalId;
  type: string;
  comfyClass?: string;
  title: string;
  graph: LGraph | null;
  pos: Pair;
  size: Pair;
  _posSize?: Box;
  boundingRect: Box;
  mode: number;
  color?: string | undefined;
  bgcolor?: string | undefined;
  flags: { collapsed?: boolean; [flag: string]: unknown };
  properties?: Record<string, unknown>;
  widgets?: LWidget[];
  serialize_widgets?: boolean;
  expandToFitContent(): void;
  order: number;
  constructor: NodeClass;
  inputs: LInput[];
  outputs: LOutput[];
  /** Set on a subgraph node. */
  subgraph?: Subgraph;
  /** It exists only in the page, and passes values on: a primitive or a reroute. */
  isVirtualNode?: boolean;
  /** Set on the red stand-in for a type that is not installed. */
  last_serialization?: SavedNode;
  has_errors?: boolean;
  /** The pictures that it shows. */
  imgs?: unknown[];
  ignore_remove?: boolean;
  onGraphConfigured?(): void;
  onAfterGraphConfigured?(): void;
  onRemoved?: (() => void) | undefined;
  onConnectionsChange?: ((...event: unknown[]) => void) | undefined;
  comfyDynamic?: { autogrow?: Record<string, unknown> };
  getInputLink(input: number): LLink | null;
  getOutputNodes(output: number): LGraphNode[] | null;
  connectSlots(output: LOutput, to: LGraphNode, input: LInput, reroute?: number): unknown;
  removeInput(input: number): void;
  removeOutput(output: number): void;
  removeWidget(widget: LWidget): void;
  setProperty(name: string, value: unknown): void;
  clone(): LGraphNode | null;
  disconnectOutput(output: number, to?: LGraphNode): boolean;
  connect(output: number, to: LGraphNode, input: number, reroute?: number): LLink | null;
  disconnectInput(input: number, keepReroutes?: boolean): boolean;
  getInputPos(input: number): Pair;
  getOutputPos(output: number): Pair;
  addInput(name: string, type: string, more?: object): unknown;
  addOutput(name: string, type: string): unknown;
  computeSize(): Pair;
  setSize(size: Pair): void;
  collapse(force?: boolean): void;
  updateArea(): void;
  measure(out: Box, context?: CanvasRenderingContext2D): void;
  /** Zero where the node has an ordinary title bar. */
  title_mode?: number;
  serialize(): SavedNode;
  configure(saved: SavedNode): void;
  onWidgetChanged?(name: string, value: unknown, old: unknown, widget: LWidget): void;
}

export interface LGraphGroup {
  id: number;
  title: string;
  color?: string;
  pos: Pair;
  size: Pair;
  pinned: boolean;
  serialize(): object;
  configure(saved: object): void;
  resizeTo(nodes: Iterable<LGraphNode>, padding?: number): void;
}

export interface LGraph {
  id: string;
  rootGraph: LGraph;
  nodes: LGraphNode[];
  groups: LGraphGroup[];
  reroutes: Map<number, LReroute>;
  /** Links that end on a reroute dot. */
  floatingLinks: Map<number, LLink>;
  subgraphs: Map<string, Subgraph>;
  extra: Record<string, unknown>;
  state: { lastNodeId: number; lastLinkId: number };
  getNodeById(id: LocalId): LGraphNode | null | undefined;
  getNodeOnPos(x: number, y: number): LGraphNode | null;
  links: Map<number, LLink>;
  getLink(id: number): LLink | undefined;
  add(item: LGraphNode | LGraphGroup, skipOrdering?: boolean): unknown;
  remove(item: LGraphNode | LGraphGroup): void;
  getReroute(id: number): LReroute | undefined;
  /** Without an id it makes a new one. */
  setReroute(reroute: Partial<SavedReroute> & { linkIds: number[] }): LReroute | undefined;
  removeReroute(id: number): void;
  addFloatingLink(link: LLink): unknown;
  removeFloatingLink(link: LLink): void;
  clear(): void;
  convertToSubgraph(nodes: Set<LGraphNode>): { subgraph: Subgraph; node: LGraphNode };
  unpackSubgraph(node: LGraphNode, options: { skipMissingNodes: boolean }): unknown;
  /** On 1.49 the caller has to configure the result. */
  createSubgraph(saved: SavedSubgraph): Subgraph;
  createSubgraphs?(saved: SavedSubgraph[]): Subgraph[];
  releaseSubgraphs?(subgraphs: Subgraph[]): void;
  updateExecutionOrder(): void;
  /** Rises with most edits, though not with a plain assignment to a value or a position. */
  _version: number;
  serialize(): unknown;
}

export interface Subgraph extends LGraph {
  name: string;
  inputs: EdgeSlot[];
  outputs: EdgeSlot[];
  inputNode: { id: LocalId; pos: Pair; size: Pair };
  outputNode: { id: LocalId; pos: Pair; size: Pair };
  addInput(name: string, type: string): EdgeSlot;
  addOutput(name: string, type: string): EdgeSlot;
  removeInput(slot: EdgeSlot): void;
  removeOutput(slot: EdgeSlot): void;
  asSerialisable(): SavedSubgraph;
  configure(saved: SavedSubgraph): void;
}

export interface LGraphCanvas {
  canvas: HTMLCanvasElement;
  /** The graph that the person is looking at: the root or a subgraph. */
  graph: LGraph | null;
  default_connection_color_byType: Record<string, string | undefined>;
  ctx: CanvasRenderingContext2D;
  ds: { scale: number; offset: Pair; toCanvasContext(context: CanvasRenderingContext2D): void };
  pause_rendering: boolean;
  selectedItems: Set<unknown>;
  selected_nodes: Record<string, LGraphNode>;
  onDrawForeground?: ((context: CanvasRenderingContext2D, area: Box) => void) | undefined;
  convertEventToCanvasOffset(event: MouseEvent): Pair;
  drawNode(node: LGraphNode, context: CanvasRenderingContext2D): void;
  select(node: LGraphNode): void;
  setGraph(graph: LGraph): void;
  setDirty(foreground: boolean, background?: boolean): void;
  animateToBounds(bounds: Box, options?: { duration?: number; zoom?: number }): void;
}

export interface LiteGraphGlobal {
  NODE_TITLE_HEIGHT: number;
  NODE_SLOT_HEIGHT: number;
  vueNodesMode?: boolean;
  registered_node_types: Record<string, NodeClass>;
  unregisterNodeType(type: string): void;
  closeAllContextMenus(): void;
  LLink: { create(saved: object): LLink };
  isValidConnection(output: string | number, input: string | number): boolean;
  uuidv4(): string;
  createNode(type: string): LGraphNode | null;
  LGraph: { new (): LGraph; prototype: LGraph };
  LGraphNode: { new (title: string, type?: string): LGraphNode; prototype: LGraphNode };
  LGraphCanvas: { _measureText?(text: string, font?: string): number };
  LGraphGroup: new (title?: string) => LGraphGroup;
}
