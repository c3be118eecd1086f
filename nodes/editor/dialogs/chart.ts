import { chartExtras } from '../sidebar/sidebar';
import { extend } from '../extensions';

extend('headroom-chart', { definition: chartExtras });
