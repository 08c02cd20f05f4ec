// The address is the state: #/VIEW/ID/TAB?QUERY.

export function currentRoute(views) {
  const [path, query] = location.hash.slice(2).split("?");
  const [view, id, tab] = path.split("/");
  return {
    hash: location.hash,
    view: views.has(view) ? view : "spawns",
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

export function go(route) {
  location.hash = link(route);
}
