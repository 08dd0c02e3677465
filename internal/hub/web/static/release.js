// The question before a hold is released, since a release may delete objects.

import { call } from './api.js';
import { h } from './dom.js';
import { sentence } from './parts.js';

// confirmRelease asks about one held delivery, and calls done with the outcome unless the viewer declines. It returns a
// function to call with the cluster's holds as they change: the question is dropped once it is about another hold.
export function confirmRelease(page, { cluster, source, namespace, name, message }, etag, done) {
  const bundle = `${namespace}/${name}`, problem = h('p.problem', { role: 'alert' });
  let busy = false;

  async function release() {
    if (busy) return;
    busy = true;
    try {
      const released = await call(`clusters/${cluster}/release?${new URLSearchParams({ bundle })}`, {
        method: 'POST', headers: { 'If-Match': etag }, // or it could reach a later cluster of the same name
      });
      dialog.close();
      done(released.length > 0 ? `Released ${bundle}. The agent acts on it next.` : `${bundle} was no longer held, so nothing was released.`);
    } catch (error) {
      problem.textContent = error.status === 412 ? 'The cluster was edited or replaced meanwhile. Close this and look again.' : sentence(error.message);
    }
    busy = false;
  }

  const dialog = h('dialog.card', { 'aria-labelledby': 'release-title', onclose: () => dialog.remove() },
    h('h2', { id: 'release-title' }, `Release ${bundle} on ${cluster}?`),
    h('p.message', null, message),
    h('p', null, 'If the hub has this Bundle for the cluster, its content is applied in place. ',
      h('strong', null, 'If not, the Bundle’s objects are deleted from the cluster.')),
    problem,
    h('div.actions', null,
      h('button', { type: 'button', autofocus: true, onclick: () => dialog.close() }, 'Keep holding'),
      h('button.danger', { type: 'button', onclick: release }, 'Release')));
  page.body.append(dialog);
  dialog.showModal();
  return (held) => {
    if (busy || !dialog.open || held.some((hold) => hold.source === source && hold.message === message)) return;
    dialog.close();
    done(`The hold on ${bundle} has changed or ended, so nothing was released.`);
  };
}
