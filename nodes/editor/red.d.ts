/** The part of Node-RED's editor API that the pack uses. */

interface EditorNode extends Record<string, unknown> {
  id: string;
  type: string;
  name?: string;
  /** The nodes that use a config node. */
  users?: EditorNode[];
}

declare const RED: {
  nodes: {
    registerType(type: string, definition: object): void;
    node(id: string): EditorNode | null;
    eachConfig(visit: (config: EditorNode) => void): void;
  };
  typeSearch: { isVisible(): boolean };
  workspaces: { active(): string };
  comms: Record<'subscribe' | 'unsubscribe', (topic: string, listener: (topic: string, data: never) => void) => void>;
  sidebar: { addTab(tab: object): void; removeTab(id: string): void; show(id: string): void };
  notify(message: JQuery, type: 'error'): void;
  popover: { tooltip(target: JQuery, text: string): void };
};

/** Filled in by the build, from the nodes' declarations. */
declare const DESCRIPTIONS: import('../kit/describe').Description[];

declare module '*.css';
