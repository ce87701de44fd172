// Objects, closures, sorting, regular expressions and JSON.
var seed = 1;
function next(bound) {
  seed = (seed * 48271) % 2147483647;
  return seed % bound;
}

for (var round = 0; round < 12; round++) {
  var nodes = [];
  for (var i = 0; i < 20000; i++) {
    nodes.push({ name: "n" + i.toString(36), edges: [next(20000), next(20000), next(20000)], distance: -1 });
  }
  nodes = JSON.parse(JSON.stringify(nodes));
  nodes[0].distance = 0;
  for (var queue = [nodes[0]], at = 0; at < queue.length; at++) {
    queue[at].edges.forEach(function (edge) {
      if (nodes[edge].distance < 0) {
        nodes[edge].distance = queue[at].distance + 1;
        queue.push(nodes[edge]);
      }
    });
  }
  queue.sort(function (a, b) { return b.distance - a.distance || (a.name < b.name ? -1 : 1); });
  var names = queue.map(function (node) { return node.name; }).join(" ");
  print(queue.length, queue[0].distance, names.match(/\bn[a-f]\w*z\b/g).length);
}
