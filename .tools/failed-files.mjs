/** A test reporter that writes the file of each failure on a line. */
export default async function* failedFiles(events) {
  for await (const { type, data } of events) if (type === 'test:fail') yield `${data.file}\n`;
}
