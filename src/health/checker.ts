/** The one active health checker. A fleet runs it for its instances, and a proxy for back ends that no fleet checks. */
import { isLate, type Fault, type Outcomes } from './fault';
import { probeHttp, probePort, type Address } from './probe';

/**
 * Seconds between checks. A booting server is checked often because a request may be waiting for it. A `watched` server
 * has failed a check, or is being compared with another version.
 */
const INTERVAL_SECONDS = { booting: 0.1, watched: 1, steady: 3 };
/** Longer intervals keep a large fleet within this rate, which costs a few percent of a core. */
const MAX_CHECKS_PER_SECOND = 200;

export type CheckFrequency = keyof typeof INTERVAL_SECONDS;

export interface CheckedAddress extends Address {
  /** A path that answers 2xx while the server is healthy. Without one, its port is checked. */
  healthPath?: string;
}

/** The servers that are checked, as their owner knows them. */
export interface CheckedServers<Server> {
  /** `undefined` ends the checks of this server. */
  addressOf(server: Server): CheckedAddress | undefined;
  outcomesOf(server: Server): Outcomes;
  /** Closes the proxy's idle connections to it. A server that serves one connection at a time may be waiting on one. */
  closeIdle(server: Server): void;
  /** Takes the result of a check, and says how soon the next one is due. */
  checked(server: Server, fault: Fault | undefined): CheckFrequency | Promise<CheckFrequency>;
}

interface History {
  timer?: NodeJS.Timeout;
  /** Its health path or its port has answered as it should at some time. */
  hasPassed: boolean;
  /** It has passed a whole check at some time. */
  wasHealthy: boolean;
  /** It has not answered the checker's last HTTP request, and has answered no other request since. */
  stalled: boolean;
  /** The proxy's counts at the end of the server's last check. */
  outcomes: Outcomes;
}

export class HealthChecker<Server> {
  private readonly histories = new Map<Server, History>();
  private closed = false;

  constructor(private readonly servers: CheckedServers<Server>) {}

  /** Begins to check a server, at once or after one interval of `firstFrequency`. Adding a server again does nothing. */
  add(server: Server, firstFrequency?: CheckFrequency): void {
    if (this.histories.has(server) || !this.servers.addressOf(server)) return;
    const outcomes = { ...this.servers.outcomesOf(server) };
    const history: History = { hasPassed: false, wasHealthy: false, stalled: false, outcomes };
    this.histories.set(server, history);
    if (firstFrequency) this.schedule(server, history, firstFrequency);
    else void this.run(server, history);
  }

  close(): void {
    this.closed = true;
    for (const { timer } of this.histories.values()) clearTimeout(timer);
  }

  private schedule(server: Server, history: History, frequency: CheckFrequency): void {
    const seconds = Math.max(INTERVAL_SECONDS[frequency], this.histories.size / MAX_CHECKS_PER_SECOND);
    if (!this.closed) history.timer = setTimeout(() => void this.run(server, history), seconds * 1000);
  }

  private async run(server: Server, history: History): Promise<void> {
    const { servers } = this;
    const address = servers.addressOf(server);
    const found = address && (await this.check(server, address, history));
    if (this.closed || !address || !servers.addressOf(server)) return void this.histories.delete(server);

    const outcomes = { ...servers.outcomesOf(server) };
    const hasServed = outcomes.served > history.outcomes.served;
    if (found && isLate(found)) servers.closeIdle(server);
    // An overloaded server is late for its check too. While it serves requests, it works.
    const fault = found && isLate(found) && hasServed ? undefined : found;
    history.outcomes = outcomes;
    history.stalled &&= !hasServed;
    history.wasHealthy ||= !fault;
    this.schedule(server, history, await servers.checked(server, fault));
  }

  private async check(server: Server, address: CheckedAddress, history: History): Promise<Fault | undefined> {
    const fault = await (address.healthPath
      ? checkPath(address, address.healthPath, history)
      : checkPort(address, history));
    if (fault || !this.mayBeStalled(server, history)) return fault;

    const answer = await probeOptions(address);
    history.stalled = answer?.kind === 'hung';
    return answer && history.stalled ? { ...answer, kind: 'stalled' } : undefined;
  }

  /**
   * A server's port and health path can answer while its request handlers hang. That is suspected if requests have been
   * waiting since the last check and none was answered. While any server is stalled, new servers are suspected too, so
   * that a replacement must answer a request before it counts as healthy.
   */
  private mayBeStalled(server: Server, { stalled, wasHealthy, outcomes: before }: History): boolean {
    const { served, unanswered } = this.servers.outcomesOf(server);
    if (stalled || (before.unanswered > 0 && unanswered > 0 && served === before.served)) return true;
    return !wasHealthy && [...this.histories.values()].some((other) => other.stalled);
  }
}

/** Some healthy servers never close a connection when the client does. Such a server gets an HTTP request instead. */
async function checkPort(address: Address, history: History): Promise<Fault | undefined> {
  const fault = await probePort(address);
  history.hasPassed ||= !fault;
  return fault?.kind === 'hung' && !history.hasPassed ? probeOptions(address) : fault;
}

async function checkPath(address: Address, healthPath: string, history: History): Promise<Fault | undefined> {
  const status = await probeHttp(address, 'GET', healthPath);
  // A query may hold a key.
  const [path] = healthPath.split('?');
  if (typeof status !== 'number') {
    if (status.kind !== 'hung' || (await probePort(address))) return status;
    return { kind: 'stalled', reason: `${path} does not answer in time` };
  }
  if (status >= 200 && status < 300) return void (history.hasPassed = true);
  return { kind: 'status', reason: `${path} answers ${status}`, status, wrongPath: status < 500 && !history.hasPassed };
}

/** Any answer to `OPTIONS /` shows that the server takes requests, and it starts no work there. */
async function probeOptions(address: Address): Promise<Fault | undefined> {
  const answer = await probeHttp(address, 'OPTIONS', '/');
  return typeof answer === 'number' ? undefined : answer;
}
