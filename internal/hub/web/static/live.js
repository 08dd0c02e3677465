// Keeps a page current, and says so when it is not.

import { sentence } from './parts.js';

const period = 2000, longestPause = 15_000;
const pulse = document.getElementById('pulse'), trouble = document.getElementById('trouble');

function report(problem) {
  pulse.textContent = problem ? 'Out of date' : 'Live';
  document.body.classList.toggle('stale', Boolean(problem));
  if (trouble.textContent !== problem) trouble.textContent = problem; // or a screen reader would repeat it
}

// live runs refresh now and every two seconds, one run at a time, until the viewer leaves the page. A hidden tab asks
// for nothing. The function that it returns brings the next run forward.
export function live(page, refresh) {
  let timer, running, again, pause = period, lastGood;

  async function run() {
    clearTimeout(timer);
    again = running;
    if (running || document.hidden || page.signal.aborted) return;
    running = true;
    const error = await refresh().then(() => null, (cause) => cause);
    running = false;
    if (page.signal.aborted) return;
    // What the viewer may no longer see is taken away. After any other failure the last state stays, marked as old.
    const refused = error?.status === 403 || error?.status === 404;
    if (error && !refused) {
      const age = lastGood ? ` This page shows the state at ${lastGood.toLocaleTimeString()}.` : '';
      report(`${sentence(error.message)}${age} Trying again.`);
      pause = Math.min(2 * pause, longestPause);
    } else {
      page.refuse(error);
      report('');
      [pause, lastGood] = [period, new Date()];
    }
    timer = setTimeout(run, again ? 0 : pause);
  }

  pulse.hidden = false;
  document.addEventListener('visibilitychange', run, { signal: page.signal });
  page.signal.addEventListener('abort', () => {
    pulse.hidden = true;
    report('');
  });
  run();
  return run;
}
