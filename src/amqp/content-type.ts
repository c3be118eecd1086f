/** What a message's content type and content encoding say of its body. */

export interface ContentLabels {
  contentType?: string;
  contentEncoding?: string;
}

const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+](xml|yaml|x-www-form-urlencoded)\s*(;|$)/i;
const CHARSET = /;\s*charset\s*=\s*"?([^";\s]+)"?/i;
/** Spring puts the character set after it, as in `gzip:UTF-8`. */
const COMPRESSION = /^\s*(x-gzip|gzip|deflate)\s*([:,]\s*|$)/i;

export function isJsonType(contentType: string | undefined): boolean {
  return contentType !== undefined && JSON_TYPE.test(contentType);
}

export function isTextType(contentType: string): boolean {
  return TEXT_TYPE.test(contentType);
}

export function isCompressed({ contentEncoding }: ContentLabels): boolean {
  return contentEncoding !== undefined && COMPRESSION.test(contentEncoding);
}

/** What the content encoding says beside a compression. Many clients put the character set there. */
export function otherEncodingOf({ contentEncoding }: ContentLabels): string | undefined {
  const encoding = contentEncoding?.replace(COMPRESSION, '');
  return encoding && encoding.toLowerCase() !== 'identity' ? encoding : undefined;
}

export function charsetOf(contentType: string | undefined): string | undefined {
  return contentType && CHARSET.exec(contentType)?.[1];
}

/** The same type, for a body that has been written again as UTF-8. */
export function withUtf8(contentType: string): string {
  return contentType.replace(CHARSET, (parameter, charset: string) =>
    /^utf-?8$/i.test(charset) ? parameter : '; charset=utf-8',
  );
}
