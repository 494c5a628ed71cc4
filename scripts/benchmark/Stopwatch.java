import ca.pfv.spmf.algorithms.frequentpatterns.d2hup.AlgoD2HUP;
import ca.pfv.spmf.algorithms.frequentpatterns.efim.AlgoEFIM;
import ca.pfv.spmf.algorithms.frequentpatterns.fhmds.ds.AlgoFHM_DS;
import ca.pfv.spmf.algorithms.frequentpatterns.hminer.AlgoHMiner;
import ca.pfv.spmf.algorithms.frequentpatterns.hui_miner.AlgoFHM;
import ca.pfv.spmf.algorithms.frequentpatterns.hui_miner.AlgoFHN;
import ca.pfv.spmf.algorithms.frequentpatterns.hui_miner.AlgoTHUI;
import ca.pfv.spmf.algorithms.frequentpatterns.ulbminer.AlgoULBMiner;
import java.io.File;
import java.util.Arrays;
import java.util.Map;

/**
 * Repeats one of SPMF's miners and prints each run's nanoseconds.
 * Arguments: MINER SECONDS INPUT OUTPUT NUMBER...; it runs twice at least, but with 0 seconds once.
 */
public class Stopwatch {
    interface Miner {
        void mine(String from, String to, int[] numbers) throws Exception;
    }

    static final Map<String, Miner> MINERS = Map.of(
            "d2HUP", (from, to, n) -> new AlgoD2HUP().runAlgorithm(from, to, n[0]),
            "EFIM", (from, to, n) -> new AlgoEFIM().runAlgorithm(n[0], from, to, true, Integer.MAX_VALUE, true),
            "FHM", (from, to, n) -> new AlgoFHM().runAlgorithm(from, to, n[0]),
            "FHMDS", (from, to, n) -> new AlgoFHM_DS().runAlgorithm(from, n[0], n[1], n[2], to),
            "FHN", (from, to, n) -> new AlgoFHN().runAlgorithm(from, to, n[0]),
            "HMiner", (from, to, n) -> new AlgoHMiner().runAlgorithm(from, to, n[0], true, true),
            "THUI", (from, to, n) -> new AlgoTHUI().runAlgorithm(from, to, false, n[0]),
            "ULB-Miner", (from, to, n) -> new AlgoULBMiner().runAlgorithm(from, to, n[0]));

    public static void main(String[] words) throws Exception {
        Miner miner = MINERS.get(words[0]);
        int[] numbers = Arrays.stream(words).skip(4).mapToInt(Integer::parseInt).toArray();
        double left = Double.parseDouble(words[1]) * 1e9;
        for (int owed = left > 0 ? 2 : 1; owed > 0 || left > 0; owed--) {
            new File(words[3]).delete();
            long before = System.nanoTime();
            miner.mine(words[2], words[3], numbers);
            long taken = System.nanoTime() - before;
            System.out.printf("%ntook %d%n", taken);
            left -= taken;
        }
    }
}
