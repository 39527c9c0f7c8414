// The script of the worker threads that the `threads` option starts.
import { parentPort, workerData } from 'node:worker_threads';
import { servePartitions, type WorkerJob } from '../threads/worker-thread.ts';

servePartitions(parentPort!, workerData as WorkerJob);
