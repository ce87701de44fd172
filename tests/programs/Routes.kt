// Data classes, inline functions, and a sequence built by a coroutine.
import java.util.PriorityQueue

data class Cell(val x: Int, val y: Int) {
    val cost get() = 1 + (x * 31 + y * 17) % 9
    fun neighbours() = sequence {
        if (x < 199) yield(copy(x = x + 1))
        if (y < 199) yield(copy(y = y + 1))
        if (x > 0) yield(copy(x = x - 1))
    }
}

fun main() {
    val distances = mutableMapOf<Cell, Int>()
    val queue = PriorityQueue<Pair<Int, Cell>>(compareBy { it.first }).apply { add(0 to Cell(0, 0)) }
    while (queue.isNotEmpty()) {
        val (distance, cell) = queue.poll()
        if (distances.putIfAbsent(cell, distance) == null) {
            cell.neighbours().filterNot(distances::containsKey).forEach { queue += distance + it.cost to it }
        }
    }
    println(distances[Cell(199, 199)])
    println(distances.values.groupingBy { it / 100 }.eachCount().toSortedMap())
}
