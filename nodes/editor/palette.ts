/**
 * Node-RED's palette search and quick-add search look only at a node's type and its palette label. Only those two get a
 * label with the search words. The palette, the dialog's title and the help show the name alone.
 */
import { shortName, type Description } from '../kit/describe';

function labelWithWords({ type, keywords }: Description): string {
  return keywords ? `${shortName(type)}: ${keywords}` : shortName(type);
}

export function paletteLabelOf(description: Description): string {
  return RED.typeSearch.isVisible() ? labelWithWords(description) : shortName(description.type);
}

export function addSearchWords(description: Description): void {
  const entry = $(`.red-ui-palette-node[data-palette-type="${description.type}"]`);
  entry.attr('data-palette-label', labelWithWords(description));
}
