// Made-up loads, laid out as tools export them. Each plays `LEVELS` a minute apart, after the `answers` to its questions.
const START = Date.UTC(2026, 0, 15, 10);
export const LEVELS = Array.from({ length: 300 }, (_, minute) => 40 + ((minute * 37) % 101));

const iso = (minute) => new Date(START + minute * 60_000).toJSON();
const rfc = (minute) => iso(minute).replace('.000', '');
const wall = (minute) => iso(minute).slice(0, 19).replace('T', ' ');
const clock = (minute) => iso(minute).slice(11, 19);
const epoch = (minute) => START / 1000 + minute * 60;
const rows = (rowsOf) => LEVELS.flatMap(rowsOf).join('\n');
const file = (header, rowsOf) => `${header}\n${rows(rowsOf)}\n`;

const K6 =
  'metric_name,timestamp,metric_value,check,error,error_code,expected_response,group,method,name,proto,scenario,service,status,subproto,tls_version,url,extra_tags,metadata';
const k6Rows = (level, at) => [
  ...['/a', '/b'].flatMap((path, index) =>
    [`http_reqs,${epoch(at)},1.000000`, `http_req_duration,${epoch(at)},${level / 7 + index}`].map(
      (start) =>
        `${start},,,,${at % 9 > 0},,GET,http://shop${path},HTTP/1.1,default,,${at % 9 ? 200 : 503},,,http://shop${path},,`,
    ),
  ),
  `checks,${epoch(at)},1.000000,is 200,,,,,,,,default,,,,,,,`,
  `vus,${epoch(at)},${level}.000000,,,,,,,,,,,,,,,,`,
  `vus_max,${epoch(at)},200.000000,,,,,,,,,,,,,,,,`,
];

const LOCUST =
  'Timestamp,User Count,Type,Name,Requests/s,Failures/s,50%,66%,75%,80%,90%,95%,98%,99%,99.9%,99.99%,100%,Total Request Count,Total Failure Count,Total Median Response Time,Total Average Response Time,Total Min Response Time,Total Max Response Time,Total Average Content Size';
const locustRow = (name, rate, at) =>
  `${epoch(at)},${at},${name},${rate}.000000,0.000000,${Array(11).fill(at ? 12 : 'N/A')},${at * 90},0,12,13.25,2.5,80.125,512.0`;

const JMETER =
  'timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect';
const jmeterRow = (time, level, at) => {
  const [page, answer] = [['home', 'cart'][at % 2], at % 9 ? '200,OK' : '503,"Busy, try later"'];
  return `${time},${level * 3},${page},${answer},Users 1-${at % 7},text,${at % 9 > 0},,900,120,${level},${level},http://shop/${page},70,0,2`;
};

const fluxTable = (table, field, host, valueOf) =>
  file(
    '#group,false,false,true,true,false,false,true,true,true\n' +
      '#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\n' +
      '#default,_result,,,,,,,,\n,result,table,_start,_stop,_time,_value,_field,_measurement,host',
    (level, at) => `,,${table},${rfc(0)},${rfc(300)},${rfc(at)},${valueOf(level)},${field},web,${host}`,
  );

const SADF = '# hostname;interval;timestamp;CPU;%user;%nice;%system;%iowait;%steal;%idle';
const sadfRow = (cpu, user, at) => `box;60;${wall(at)} UTC;${cpu};${user}.00;0.00;1.25;0.10;0.00;${200 - user}.65`;

export const EXPORTS = {
  k6: { text: file(K6, k6Rows), answers: { series: 'vus' } },
  Locust: { text: file(LOCUST, (level, at) => locustRow(',Aggregated', level, at)), answers: { column: 'Requests/s' } },
  "Locust's full history": {
    text: file(LOCUST, (level, at) => [
      locustRow('GET,/a', 3, at),
      locustRow('POST,/a', 4, at),
      locustRow(',Aggregated', level, at),
    ]),
    answers: { series: 'Aggregated', column: 'Requests/s' },
  },
  JMeter: {
    text: file(JMETER, (level, at) => jmeterRow(epoch(at) * 1000, level, at)),
    answers: { column: 'allThreads' },
  },
  'JMeter with dates': {
    text: file(JMETER, (level, at) => jmeterRow(`${wall(at).replaceAll('-', '/')}.000`, level, at)),
    answers: { column: 'allThreads' },
  },
  'Grafana for Excel': { text: file('\ufeffsep=,\n"Time","requests"', (level, at) => `${wall(at)},${level} req/s`) },
  'Grafana, joined by time': {
    text: file(
      '"Time","{job=""a"", code=""200""}","p95"',
      (level, at) => `${epoch(at)}000,${level},${at % 5 ? '12 ms' : ''}`,
    ),
    answers: { column: '{job="a", code="200"}' },
  },
  'Grafana, series to rows': {
    text: file('"Time","Metric","Value"', (level, at) => [`${wall(at)},web-a,${level}`, `${wall(at)},web-b,3`]),
    answers: { series: 'web-a' },
  },
  'Grafana 6': {
    text: file('sep=;\nSeries;Time;Value', (level, at) => `"web";"${rfc(at).replace('Z', '+01:00')}";${level}`),
  },
  Flux: {
    text: [fluxTable(0, 'load', 'a', () => 1), fluxTable(1, 'load', 'b', (level) => level)].join('\r\n'),
    answers: { series: 'b' },
  },
  'InfluxDB 1': { text: file('name,tags,time,mean', (level, at) => `web,host=a,${epoch(at)}000000000,${level}`) },
  sadf: { text: file(SADF, (level, at) => sadfRow(-1, level, at)), answers: { column: '%user' } },
  'sadf for each CPU': {
    text: file(SADF, (level, at) => [sadfRow(-1, level, at), sadfRow(0, 3, at), sadfRow(1, 4, at)]),
    answers: { series: '-1', column: '%user' },
  },
  'sadf over a reboot': {
    text: file(SADF, (level, at) => [
      ...(at === 99 ? [`box;-1;${wall(at - 0.5)} UTC;LINUX-RESTART\t(2 CPU)`, SADF] : []),
      sadfRow(-1, level, at),
    ]),
    answers: { column: '%user' },
  },
  'Home Assistant, with a switch': {
    text: `${file('entity_id,state,last_changed', (level, at) => [0, 1].map((half) => `switch.fan,${half ? 'on' : 'off'},${iso(at + half / 2)}`))}${rows((level, at) => `sensor.power,${level},${iso(at)}`)}`,
    answers: { series: 'sensor.power' },
  },
  'Home Assistant, two sensors': {
    text: `${file('entity_id,state,last_changed', (level, at) => `sensor.heat,-3.5,${iso(at)}`)}${rows((level, at) => `sensor.power,${level},${iso(at)}`)}`,
    answers: { series: 'sensor.power' },
  },
  'Home Assistant, unavailable at first': {
    text: file(
      `entity_id,state,last_changed\nsensor.power,unavailable,${iso(-1)}`,
      (level, at) => `sensor.power,${level},${iso(at)}`,
    ),
  },
  CloudWatch: {
    text: file(
      'Id,m1\nStatusCode,Complete\nMessages,\nFull label,AWS/ELB RequestCount\nLabel,RequestCount',
      (level, at) => `${wall(at).replaceAll('-', '/')},${level}`,
    ),
  },
  Kibana: {
    text: file(
      '"@timestamp per minute","Count of records"',
      (level, at) => `"Jan 15, 2026 @ ${clock(at)}.000",${level}`,
    ),
  },
  Splunk: { text: file('"_time",count', (level, at) => `"${iso(at).replace('Z', '+0100')}",${level}`) },
  Datadog: { text: file('query,group,time,value', (level, at) => `sum:hits{*},*,${iso(at)},${level}`) },
  ThingSpeak: {
    text: file('created_at,entry_id,field1', (level, at) => `${wall(at)} CET,${at + 1},${level}`),
    answers: { column: 'field1' },
  },
  PostgreSQL: { text: `${file('bucket,count', (level, at) => `${wall(at)}.123456+01,${level}`)}(300 rows)\n` },
  psql: { text: `${file(' bucket | count\n--------+------', (level, at) => ` ${wall(at)} | ${level}`)}(300 rows)\n` },
  Go: { text: file('time,rps', (level, at) => `${wall(at)} +0000 UTC,${level}`) },
  JavaScript: {
    text: file(
      'time,rps',
      (level, at) => `Thu Jan 15 2026 ${clock(at)} GMT+0100 (Central European Standard Time),${level}`,
    ),
  },
  date: { text: file('time,rps', (level, at) => `Thu Jan 15 ${clock(at)} UTC 2026,${level}`) },
  typeperf: {
    text: file(
      '"(PDH-CSV 4.0) (UTC)(0)","\\\\BOX\\Web\\Requests/sec"',
      (level, at) => `"01/15/2026 ${clock(at)}.123","${level}"`,
    ),
  },
  Azure: {
    text: file(
      'Start Time,1/15/2026 10:00\nEnd Time,1/15/2026 15:00\n\nTime,Requests (Sum)',
      (level, at) => `1/15/2026 ${clock(at)},${level}`,
    ),
  },
  'HTTP dates': { text: file('time,rps', (level, at) => `"${new Date(iso(at)).toUTCString()}",${level}`) },
};
