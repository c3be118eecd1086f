/** What the editor page's `registerType` calls stand on. The build adds the files in `dialogs/`. */
import './form.css';

export { definitionOf } from './types';
