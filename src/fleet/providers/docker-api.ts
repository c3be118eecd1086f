import { Pool, type Dispatcher } from 'undici';
import { reasonOf, shorten } from '../../values';

interface Call {
  query?: Record<string, unknown>;
  body?: object;
  /** These statuses do not count as errors, and give no result. */
  allow?: number[];
}

/** The Docker Engine API on a local socket, in the version that the daemon itself names. */
export class DockerApi {
  private readonly pool: Pool;
  private prefix = '';

  constructor(private readonly socket: string) {
    this.pool = new Pool('http://docker', { socketPath: socket, headersTimeout: 0, bodyTimeout: 0 });
  }

  async call<Result = void>(method: Dispatcher.HttpMethod, path: string, call: Call = {}): Promise<Result> {
    const text = await this.text(method, path, call);
    return (text ? JSON.parse(text) : undefined) as Result;
  }

  /** Opens a GET whose body is a stream, such as a log. */
  async stream(path: string, query: Call['query']): Promise<AsyncIterable<Buffer>> {
    return (await this.request('GET', (await this.versionPrefix()) + path, { query }))!;
  }

  /** Creating a container never pulls its image. A pull that fails midway still has the status 200. */
  async ensureImage(image: string): Promise<void> {
    if (await this.call<object>('GET', `/images/${image}/json`, { allow: [404] })) return;
    // With no tag at all, Docker would pull every tag.
    const fromImage = /[:@][^/]*$/.test(image) ? image : `${image}:latest`;
    try {
      const progress = (await this.text('POST', '/images/create', { query: { fromImage } })).trim().split('\n');
      const { errorDetail } = JSON.parse(progress[progress.length - 1]) as { errorDetail?: { message: string } };
      if (errorDetail) throw new Error(errorDetail.message);
    } catch (error) {
      throw new Error(`the image ${image} is not here and could not be pulled: ${reasonOf(error)}`);
    }
  }

  private async text(method: Dispatcher.HttpMethod, path: string, call: Call): Promise<string> {
    const body = await this.request(method, (await this.versionPrefix()) + path, call);
    return (await body?.text()) ?? '';
  }

  private async versionPrefix(): Promise<string> {
    if (this.prefix) return this.prefix;
    const { ApiVersion } = (await (await this.request('GET', '/version', {}))!.json()) as { ApiVersion: string };
    return (this.prefix = `/v${ApiVersion}`);
  }

  private async request(
    method: Dispatcher.HttpMethod,
    path: string,
    { query, body, allow }: Call,
  ): Promise<Dispatcher.ResponseData['body'] | undefined> {
    const headers = { 'content-type': 'application/json' };
    const response = await this.pool
      .request({ method, path, query, headers, body: body && JSON.stringify(body) })
      .catch((error) => {
        // The daemon may come back as another version.
        this.prefix = '';
        throw new Error(`Check Socket: cannot reach Docker at ${this.socket}: ${reasonOf(error)}`);
      });
    if (response.statusCode < 400) return response.body;
    const text = await response.body.text();
    if (allow?.includes(response.statusCode)) return undefined;
    throw new Error(`Docker answered ${response.statusCode}: ${shorten(messageIn(text), 300)}`);
  }
}

/** The daemon sends its errors as JSON. A proxy in front of its socket may send any text. */
function messageIn(body: string): string {
  try {
    return (JSON.parse(body) as { message?: string }).message ?? body;
  } catch {
    return body;
  }
}
