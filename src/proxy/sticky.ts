import { createHmac } from 'node:crypto';
import type { Backend } from '../fleet/router';

const TOKEN_LENGTH = 22;

/** The cookie that keeps a client with its back end. Without the secret, its value tells nothing of that back end. */
export class StickyCookie {
  /** Browsers share cookies among a host's ports, so each proxy has a name of its own. */
  private readonly prefix: string;

  constructor(private readonly secret: string) {
    this.prefix = `headroom-${this.digest('name').slice(0, 6)}=`;
  }

  tokenOf({ id, url }: Backend): string {
    return this.digest(`${url} ${id}`);
  }

  /** The token in a request's cookies. */
  read(cookies: string): string | undefined {
    const start = cookies.indexOf(this.prefix);
    return start < 0 ? undefined : cookies.slice(start + this.prefix.length, start + this.prefix.length + TOKEN_LENGTH);
  }

  /** The value for Set-Cookie. Browsers send a cookie from another site's page only if it is also Secure. */
  header(token: string, secure: boolean): string {
    return `${this.prefix}${token}; Path=/; HttpOnly; ${secure ? 'Secure; SameSite=None' : 'SameSite=Lax'}`;
  }

  private digest(text: string): string {
    return createHmac('sha256', this.secret).update(text).digest('hex').slice(0, TOKEN_LENGTH);
  }
}
