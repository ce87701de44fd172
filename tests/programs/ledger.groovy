// Dynamic dispatch, closures, metaclasses, traits and scripts compiled at run time.
import groovy.transform.*

trait Taxed {
    BigDecimal tax() { amount * 0.2 }
}

@Canonical @Sortable
class Entry implements Taxed {
    String account
    BigDecimal amount
}

Integer.metaClass.getCents = { -> delegate / 100 }
def random = new Random(1)
def entries = (1..20000).collect { new Entry("a${random.nextInt(8)}", random.nextInt(10000).cents) }
entries.groupBy { it.account }.sort().each { account, own -> println "$account ${own*.tax().sum()} ${own.max()}" }

def fibonacci
fibonacci = { n -> n < 2 ? n as BigInteger : fibonacci(n - 1) + fibonacci(n - 2) }.memoize()
println fibonacci(90)
println((1..20).sum { new GroovyShell().evaluate("[$it, 2, 3].inject(1) { a, b -> a * b }") })
