// Pattern matching, type classes, lazy collections and futures.
import scala.concurrent.ExecutionContext.Implicits.global
import scala.concurrent.duration._
import scala.concurrent.{Await, Future}

object Calculator {
  sealed trait Term[+A]
  final case class Leaf[A](value: A) extends Term[A]
  final case class Sum[A](left: Term[A], right: Term[A]) extends Term[A]
  final case class Product[A](left: Term[A], right: Term[A]) extends Term[A]

  def evaluate[A](term: Term[A])(implicit numbers: Numeric[A]): A = term match {
    case Leaf(value)          => value
    case Sum(left, right)     => numbers.plus(evaluate(left), evaluate(right))
    case Product(left, right) => numbers.times(evaluate(left), evaluate(right))
  }

  def grow(depth: Int, seed: Long): Term[Long] =
    if (depth == 0) Leaf(seed % 7)
    else if (seed % 3 == 0) Product(grow(depth - 1, seed + 1), grow(depth - 1, seed * 5 + 2))
    else Sum(grow(depth - 1, seed * 3), grow(depth - 1, seed + 4))

  lazy val primes: LazyList[Int] =
    2 #:: LazyList.from(3, 2).filter(n => primes.takeWhile(p => p * p <= n).forall(n % _ != 0))

  def main(args: Array[String]): Unit = {
    println(Await.result(Future.traverse((1 to 8).toList)(seed => Future(evaluate(grow(17, seed)))), 5.minutes))
    println(primes.take(20000).groupBy(_ % 10).view.mapValues(_.size).toSeq.sorted)
  }
}
