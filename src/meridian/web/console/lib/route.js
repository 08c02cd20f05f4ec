// The address is the state: #/VIEW/ID/TAB?QUERY.

export function currentRoute(views) {
  const [path, query] = location.hash.slice(2).split("?");
  const [view, id, tab] = path.split("/");
  return {
    hash: location.hash,
    view: views.has(view) ? view : "inbox",
    // An id becomes part of a request's path.
    id: /^[a-z0-9]+$/.test(id ?? "") ? id : undefined,
    tab,
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

export function link({ view, id, tab, query = {} }) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${[view, id, id && tab].filter(Boolean).join("/")}${given.size ? `?${given}` : ""}`;
}

export const withQuery = (route, query) => link({ ...route, query: { ...route.query, ...query } });

export const spawnLink = (id, tab) => link({ view: "spawns", id, tab });

/** Show a spawn that has just been started. From the inbox, the list stays in sight. */
export function openSpawn(id) {
  go({ view: location.hash.startsWith("#/inbox") ? "inbox" : "spawns", id });
}

export function go(route) {
  location.hash = link(route);
}
