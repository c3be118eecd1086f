/** The broker's dialog tests its connection, and keeps passwords out of the flow. */
import { reasonOf } from '../../../src/values';
import { extend } from '../extensions';
import type { Form } from '../form';
import { request } from '../runtime';
import '../broker.css';

/** The login runs to the last `@`, so that a password need not be percent-encoded. The scheme may be missing or wrong. */
const WITH_LOGIN = /^(?:([a-z][\w+.-]*):?\/\/)?([^:]*?)(?::(.*))?@([^@]*)$/is;
/** A comma ends a URL only before another URL's scheme, since a password may hold one. */
const BETWEEN_URLS = /\s*[,\n]\s*(?=[a-z][\w+.-]*:\/\/)/i;

interface TestResult {
  ok: boolean;
  text: string;
}

extend('headroom-broker', {
  open(node, form) {
    const results = $('<div class="headroom-test-results" role="status">');
    const button = $('<button type="button" class="red-ui-button">').text('Test connection');
    const row = $('<div class="form-row headroom-test">').append('<label>', $('<div>').append(button, results));
    form.row('tls').element.after(row);
    const { input: mode } = form.row('mode');
    const toggle = (): void => void row.toggle(mode.val() !== 'simulated' && mode.val() !== 'local');
    mode.on('change', toggle);
    toggle();

    const show = (lines: Partial<TestResult>[]): void => {
      results.empty().append(lines.map(({ ok, text = '' }) => $('<p>').attr('data-ok', String(ok)).text(text)));
    };
    button.on('click', () => {
      moveLogin(form);
      button.prop('disabled', true);
      show([{ text: 'Connecting…' }]);
      void request<TestResult[]>(`broker/${encodeURIComponent(node.id)}/test`, form.read())
        .then(show, (error) => show([{ ok: false, text: reasonOf(error) }]))
        .finally(() => button.prop('disabled', false));
    });
  },
  save(_node, form) {
    moveLogin(form);
    // The management API gets the broker's own login.
    const { input } = form.row('managementUrl');
    input.val(withoutLogin(String(input.val()).trim(), 'http'));
  },
  label({ mode, url, vhost }) {
    if (mode === 'simulated') return undefined;
    if (mode === 'local') return 'This machine';
    const typed = [(url ?? []) as string | string[]].flat().join().trim() || 'localhost:5672';
    const [first, ...others] = typed.split(BETWEEN_URLS);
    const address = first.replace(/^.*(@|:\/\/)/s, '');
    const [, host, path = ''] = /^([^/?]*)(?:\/([^?]*))?/.exec(address)!;
    const place = typeof vhost === 'string' && vhost ? vhost : decoded(path);
    return `${host}${place && place !== '/' ? `/${place}` : ''}${others.length ? ` +${others.length}` : ''}`;
  },
});

/** Moves a user and a password from the URLs to their own fields, which Node-RED keeps with the credentials. */
function moveLogin(form: Form): void {
  const { input } = form.row('url');
  const urls = String(input.val()).trim().split(BETWEEN_URLS);
  const login = urls.map((url) => WITH_LOGIN.exec(url)).find(Boolean);
  if (!login) return;
  const [, , username, password] = login;
  if (username) form.row('username').input.val(decoded(username));
  if (password) form.row('password').input.val(decoded(password));
  input.val(urls.map((url) => withoutLogin(url, 'amqp')).join(', ')).trigger('change');
}

function withoutLogin(url: string, defaultScheme: string): string {
  const [, scheme = defaultScheme, , , address] = WITH_LOGIN.exec(url) ?? [];
  return address === undefined ? url : `${scheme.toLowerCase()}://${address}`;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
