/** What the sidebar's sections have in common. */
import { reasonOf } from '../../../src/values';

/** How long a button waits for its second click. */
const CONFIRM_MS = 4000;

export class Section {
  readonly element: JQuery;
  protected readonly header = $('<header>');
  private readonly heading = $('<h4>').appendTo(this.header);

  constructor(className: string) {
    this.element = $('<section class="headroom-section">').addClass(className).append(this.header);
  }

  protected get title(): string {
    return this.heading.text();
  }

  protected set title(text: string) {
    if (text !== this.title) this.heading.text(text);
  }

  destroy(): void {
    this.element.remove();
  }
}

/** It is disabled while its action is under way, and says why if that fails. */
export function button(text: string, action: () => unknown): JQuery {
  const element = $('<button type="button" class="red-ui-button red-ui-button-small">').text(text);
  const act = async (): Promise<void> => {
    element.prop('disabled', true);
    try {
      await action();
    } catch (error) {
      // Node-RED would read a string as HTML.
      RED.notify($('<p>').text(reasonOf(error)), 'error');
    } finally {
      element.prop('disabled', false);
    }
  };
  return element.on('click', () => void act());
}

/** For what cannot be undone: the first click asks, and the second acts. */
export function confirmingButton(text: string, action: () => unknown, question = `${text} all?`): JQuery {
  let timer: number | undefined;
  const rest = (): void => {
    clearTimeout(timer);
    timer = undefined;
    element.text(text);
  };
  const element = button(text, () => {
    if (timer !== undefined) {
      rest();
      return action();
    }
    timer = window.setTimeout(rest, CONFIRM_MS);
    return element.text(question);
  });
  return element;
}
