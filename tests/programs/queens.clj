;; Persistent collections, lazy sequences, multimethods, atoms and futures.
(defn queens [n]
  (nth (iterate (fn [boards]
                  (for [board boards
                        column (range n)
                        :when (not-any? true? (map-indexed #(or (= %2 column) (= (inc %1) (abs (- %2 column)))) board))]
                    (cons column board)))
                [()])
       n))

(defmulti area :shape)
(defmethod area :square [{:keys [side]}] (* side side))
(defmethod area :strip [{:keys [side]}] (/ side 3))

(println (count (queens 10)))
(println (transduce (map #(area {:shape (if (even? %) :square :strip) :side %})) + (range 1000000)))
(let [tally (atom {})]
  (run! deref (doall (for [_ (range 4)] (future (dotimes [i 300000] (swap! tally update (mod (* i i) 1009) (fnil inc 0)))))))
  (println (count @tally) (reduce + (vals @tally))))
(shutdown-agents)
