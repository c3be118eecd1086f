import { chartExtras } from '../chart/sidebar';
import { extend } from '../extensions';

extend('headroom-chart', { definition: chartExtras });
