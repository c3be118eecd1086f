/** Files for the user to save. */

const REVOKE_AFTER_MS = 60_000;

export function download(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_AFTER_MS);
}

export function downloadCsv(title: string, text: string): void {
  download(`${title}.csv`, new Blob([text], { type: 'text/csv' }));
}
