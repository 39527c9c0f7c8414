import { serveEngine } from 'rx-tide/worker';

serveEngine();
