/** The demo service's made-up repository: a hundred tagged items, each seen at four steps of its way. */

export interface ObjectEvent {
  type: 'ObjectEvent';
  eventTime: string;
  epcList: string[];
  action: 'ADD' | 'OBSERVE';
  bizStep: string;
}

const STEPS = ['commissioning', 'packing', 'shipping', 'receiving'];
const PAGE = 4;

const EVENTS = Array.from({ length: 100 * STEPS.length }, (_, index): ObjectEvent => {
  const step = index % STEPS.length;
  return {
    type: 'ObjectEvent',
    eventTime: new Date(Date.UTC(2026, 0, 1, index)).toISOString(),
    epcList: [`urn:epc:id:sgtin:0614141.107346.${1 + Math.floor(index / STEPS.length)}`],
    action: step ? 'OBSERVE' : 'ADD',
    bizStep: STEPS[step],
  };
});

/** The events of one item, or the first few of all. */
export function queryEvents(epc?: string): ObjectEvent[] {
  return epc ? EVENTS.filter(({ epcList }) => epcList.includes(epc)) : EVENTS.slice(0, PAGE);
}

export function soapAnswer(events: ObjectEvent[]): string {
  const list = events.map(
    ({ eventTime, epcList, action, bizStep }) =>
      `<ObjectEvent><eventTime>${eventTime}</eventTime><epcList><epc>${epcList[0]}</epc></epcList>` +
      `<action>${action}</action><bizStep>urn:epcglobal:cbv:bizstep:${bizStep}</bizStep></ObjectEvent>`,
  );
  return (
    '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>' +
    '<q:QueryResults xmlns:q="urn:epcglobal:epcis-query:xsd:1"><queryName>SimpleEventQuery</queryName>' +
    `<resultsBody><EventList>${list.join('')}</EventList></resultsBody></q:QueryResults></s:Body></s:Envelope>`
  );
}
