import { extend } from '../extensions';
import { TracePicker } from '../trace/picker';

extend('headroom-load', { open: (_node, form, root) => new TracePicker(form).mount(root) });
