import { button } from './section';

/** A button that lays `content` over the editor, until Close or Escape puts it back in its `pane`. */
export function enlargeButton(pane: JQuery, content: JQuery): JQuery {
  const overlay = $('<div class="headroom-enlarged" role="dialog" aria-label="Headroom">');
  const close = (): void => {
    pane.append(content);
    overlay.detach();
    $(document).off('keydown.headroom');
  };
  overlay.append(button('Close', close));

  const open = (): void => {
    overlay.append(content).appendTo('#red-ui-editor');
    $(document).on('keydown.headroom', ({ key }) => void (key === 'Escape' && close()));
  };
  return $('<div>').append(button('Enlarge', open));
}
