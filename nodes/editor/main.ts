/** The code that the editor page's `registerType` calls use. The build adds the files in `dialogs/`. */
import './form.css';

export { definitionOf } from './types';
