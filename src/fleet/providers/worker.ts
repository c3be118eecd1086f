/** The thread of a `ThreadedProvider`. A failure to load fails every call, and the next call tries afresh. */
import { serve } from '../../runtime/serve';
import { load } from './remote';

serve(load);
