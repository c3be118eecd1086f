/**
 * The palette: its groups, the order of the nodes in each, and the words by which a search finds a node besides its name.
 * The words also appear in the quick-add list, so a node has only a few. A search also finds the start of a word.
 */
export const palette: Record<string, Record<string, string>> = {
  messaging: {
    publisher: 'queue, send, buffer, RabbitMQ, AMQP',
    consumer: 'queue, retry, rate limiter, RabbitMQ, AMQP',
    ack: 'acknowledge, nack, retry, retries, backoff, dead letter',
    adaptive: 'rate limiter, throttle, API quota, prefetch',
    request: 'RPC, reply, RabbitMQ, AMQP',
    metrics: 'Prometheus, Grafana, monitoring',
    broker: '',
  },
  sensors: {
    forecast: 'sensor, prediction, trend, anomaly',
    alarm: 'sensor, alert, threshold, anomaly, watchdog',
    chart: 'graph, plot, table',
    aging: 'smoothing, moving average, filter, EWMA',
    arima: 'forecast, prediction, time series',
  },
  control: {
    pid: 'thermostat, temperature, heating, controller',
    relay: 'PWM, duty cycle, heater, thermostat',
    tuner: 'autotune, PID gains',
    'onoff-hysteresis': 'thermostat, on/off controller',
    onoff: 'on/off controller, bang-bang',
    'onoff-deadzone': 'on/off controller, deadband',
    'pid-deadzone': 'controller, deadband',
    'pid-error-square': 'controller',
    'pid-incremental': 'controller',
    astar: 'controller',
    hpa: 'controller',
  },
  scaling: {
    'cpu-monitor': 'autoscale, fleet',
    'queue-monitor': 'autoscale, backlog, workers',
    planner: 'autoscaler, autoscaling, scale to zero',
    decider: 'autoscale, Proliot, HPA, KEDA, Knative',
    allocator: 'autoscale, fleet, Docker, Kubernetes, AWS',
    proxy: 'HTTP, reverse proxy, load balancer',
    provider: 'fleet, cloud API',
    fleet: '',
  },
  lab: {
    load: 'load test, traffic, replay, trace, simulate',
    schedule: 'setpoints, experiment',
    score: 'compare, benchmark, RMSE',
  },
};
