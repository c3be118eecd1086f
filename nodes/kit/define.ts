/** How a node is declared: its settings, its ports, and a function from checked options to its behaviour. */
import type { Message } from '../../src/messages';
import type { Metric } from '../../src/runtime/metrics';
import type { Store } from '../../src/runtime/store';
import type { EditorHandler } from './endpoints';
import type { Memory } from './memory';
import type { Red, Send } from './red';
import type { ConfigType, Options, Settings } from './settings';
import type { Status } from './status';

/** What a running node may do in Node-RED. */
export interface Host {
  id: string;
  /** Inside a subflow, it begins with the name of the instance. */
  name: string;
  red: Red;
  status: Status;
  send: Send;
  /** An error that no input message caused. It goes to Catch with `msg`, or to the log if nothing catches it. */
  report(error: unknown, msg?: Message): void;
  warn(text: string): void;
  log(text: string): void;
  /** The value at a path such as `payload.temperature`, or `undefined`. */
  property(msg: Message, path: string): unknown;
  /**
   * The node's state, which survives a redeploy and a restart: in the store, or in the named context store.
   * Each named `part` is a state of its own.
   */
  memory(contextStore?: string, part?: string): Memory;
  /** The folder in which a node can keep files of its own. */
  store: Store;
  /** Adds to what Prometheus scrapes, labelled with the node's id and name. */
  metrics(read: () => Metric[]): void;
  /** Answers the editor, for a user who may read flows. */
  query(name: string, answer: EditorHandler): void;
  /** Acts for the editor, for a user who may deploy flows. */
  action(name: string, perform: EditorHandler): void;
}

export interface Behaviour {
  /** An error, thrown or rejected, goes to Catch and the status. Returning completes the message. */
  input?(msg: Message, send: Send): void | Promise<void>;
  /** `removed`: the node was deleted or disabled, rather than redeployed or shut down. */
  close?(removed: boolean): void | Promise<void>;
}

interface Declaration<S extends Settings> {
  /** Begins with `headroom-`. */
  type: string;
  /** One sentence: the first line of the help. */
  summary: string;
  /** The Markdown files, beside the declaration, that make up the help. By default the one named like the type. */
  help?: string[];
  settings: S;
  /** Runs once, when the type is registered. */
  setup?(red: Red): void;
}

export interface FlowNode<S extends Settings = Settings> extends Declaration<S> {
  /** A file in `icons/`, if the node does not use its family's icon. */
  icon?: string;
  /** The input port's label; a node without one has no input. */
  input?: string;
  outputs: string[];
  /** A setting whose value is added to the node's label when it has no name. */
  labelledBy?: string;
  /** An error here stops this node alone. Messages that arrive during an asynchronous start wait, in order. */
  start(options: Options<S>, host: Host): Behaviour | Promise<Behaviour>;
}

export interface ConfigNode<S extends Settings = Settings, Service = unknown>
  extends Declaration<S>, ConfigType<Service> {
  type: string;
  labelledBy: string;
  /** `service` is what the nodes that refer to this one find in their options. */
  start(options: Options<S>, host: Host): { service: Service } & Pick<Behaviour, 'close'>;
}

export type AnyNode = FlowNode | ConfigNode;

export function defineNode<S extends Settings>(node: FlowNode<S>): FlowNode {
  return node;
}

export function defineConfig<S extends Settings, Service>(node: ConfigNode<S, Service>): ConfigNode<Settings, Service> {
  return node;
}
