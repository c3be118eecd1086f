/** A section that shows a running node's answer to a query, and asks again now and then. */
import { reasonOf } from '../../../src/values';
import { Section } from './section';

export abstract class NodeSection<Answer> extends Section {
  protected readonly body = $('<div>').appendTo(this.element);
  private shown = '';
  private asking = false;
  private due = 0;

  constructor(
    protected readonly id: string,
    className: string,
    private readonly everySeconds: number,
  ) {
    super(className);
  }

  protected abstract ask(): Promise<Answer>;

  /** Fills the empty body. Whatever came from a user or a node goes in as text. */
  protected abstract draw(answer: Answer): void;

  /** It returns at once, so that a node that is slow to answer delays no other section. */
  update(title: string): void {
    this.title = title;
    if (!this.asking && performance.now() >= this.due) void this.refresh();
  }

  protected async refresh(): Promise<void> {
    this.asking = true;
    try {
      const answer = await this.ask();
      this.redraw(JSON.stringify(answer), () => this.draw(answer));
    } catch (error) {
      this.redraw(reasonOf(error), () => this.note(reasonOf(error)));
    } finally {
      this.asking = false;
      this.due = performance.now() + this.everySeconds * 1000;
    }
  }

  protected note(text: string): void {
    $('<p class="headroom-note">').text(text).appendTo(this.body);
  }

  /** Drawing the same again would undo a selection of text. */
  private redraw(state: string, draw: () => void): void {
    if (state === this.shown) return;
    this.shown = state;
    this.body.empty();
    draw();
  }
}
