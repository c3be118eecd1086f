/**
 * Node-RED's palette search and quick-add search look only at a node's type and its palette label. So the label holds the
 * search words, and palette.css shows the name alone in the palette.
 */
import { shortName, type Description } from '../kit/describe';
import './palette.css';

export function paletteLabelOf({ type, keywords }: Description): string {
  return keywords ? `${shortName(type)} (${keywords})` : shortName(type);
}

const names = DESCRIPTIONS.map(({ type }) => `[data-palette-type="${type}"] { --headroom-name: "${shortName(type)}" }`);
$('<style>').text(names.join('\n')).appendTo(document.head);
